# shellcheck shell=bash
# Fills the root folder of an image that starts from scratch.

# stage_program ROOT PROGRAM NAME: copies it to /usr/local/bin/NAME, and each library that it links to
# the path that it has on this machine.
stage_program() {
  local library
  install -D -m 755 "$2" "$1/usr/local/bin/$3"
  # ldd fails on a static program, which needs nothing.
  for library in $(ldd "$2" 2>/dev/null | grep -o '/[^ ]* (0x' | cut -d ' ' -f 1); do
    install -D -m 755 "$library" "$1$library"
  done
}
