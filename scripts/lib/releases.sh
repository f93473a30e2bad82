# shellcheck shell=bash
# Downloads a program from its own project's releases and checks it against the published checksum.

# Sets `url`, `checksums` and `member` (the program's path in the archive; empty for a bare program).
locate_release() {
  local project=$1 version=$2 program=$3 os=$4 arch=$5 base
  member='' checksums=''
  case $project in
    kubernetes)
      [[ $os == linux || $program == kubectl ]] ||
        fail "Kubernetes publishes $program for Linux only; install micromamba, or put a build in KUBEBUILDER_ASSETS or PATH"
      url=dl.k8s.io/release/v$version/bin/$os/$arch/$program
      ;;
    etcd)
      base=github.com/etcd-io/etcd/releases/download/v$version
      url=$base/etcd-v$version-$os-$arch.tar.gz
      [[ $os == linux ]] || url=${url%.tar.gz}.zip
      checksums=$base/SHA256SUMS
      member=etcd-v$version-$os-$arch/$program
      ;;
    coredns)
      # Apple silicon runs the Intel build, which is this version's only one for macOS.
      [[ $os == linux ]] || arch=amd64
      url=github.com/coredns/coredns/releases/download/v$version/coredns_${version}_${os}_$arch.tgz
      member=$program
      ;;
    helm)
      url=get.helm.sh/helm-v$version-$os-$arch.tar.gz
      checksums=$url.sha256sum
      member=$os-$arch/$program
      ;;
    kustomize)
      base=github.com/kubernetes-sigs/kustomize/releases/download/kustomize/v$version
      url=$base/kustomize_v${version}_${os}_$arch.tar.gz
      checksums=$base/checksums.txt
      member=$program
      ;;
    go)
      url=dl.google.com/go/go$version.$os-$arch.tar.gz
      member=go/bin/$program
      ;;
    opa)
      url=github.com/open-policy-agent/opa/releases/download/v$version/opa_${os}_${arch}_static
      [[ $os-$arch != darwin-amd64 ]] || url=${url%_static}
      ;;
    *) fail "scripts/lib/releases.sh has no addresses for the project $project" ;;
  esac
  base=${WASMGATE_TOOLS_MIRROR:-https:/}
  checksums=$base/${checksums:-$url.sha256}
  url=$base/$url
}

fetch() {
  curl --fail --location --progress-bar --connect-timeout 20 --speed-limit 1024 --speed-time 60 --retry 2 \
    --output "$2" "$1" || fail "could not download $1"
}

sha256() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi <"$1" | cut -d ' ' -f 1
}

# A checksum file holds either one bare digest or a `DIGEST FILE` line for each file.
published_sha256() {
  awk -v wanted="$2" '{ name = $2; sub(/.*[*\/]/, "", name) } NF == 1 || name == wanted { print $1; exit }' "$1"
}

# download_release PROJECT@VERSION PROGRAM FOLDER: prints the program's path, which is inside FOLDER.
download_release() {
  local program=$2 folder=$3 os arch url checksums member file published actual
  case $(uname -s) in
    Linux) os=linux ;;
    Darwin) os=darwin ;;
    *) fail "no download of $program for $(uname -s); put it in PATH" ;;
  esac
  case $(uname -m) in
    x86_64 | amd64) arch=amd64 ;;
    aarch64 | arm64) arch=arm64 ;;
    *) fail "no download of $program for $(uname -m); put it in PATH" ;;
  esac
  command -v curl >/dev/null || fail "downloading $program needs curl"
  locate_release "${1%@*}" "${1#*@}" "$program" "$os" "$arch"
  say "downloading $url"
  rm -rf "$folder"
  mkdir -p "$folder" || exit
  file=$folder/${url##*/}
  fetch "$checksums" "$folder/checksums"
  published=$(published_sha256 "$folder/checksums" "${url##*/}")
  [[ -n $published ]] || fail "$checksums does not list ${url##*/}"
  fetch "$url" "$file"
  actual=$(sha256 "$file")
  if [[ $actual != "$published" ]]; then
    rm -rf "$folder"
    fail "$url has the SHA-256 $actual, but $published is published"
  fi
  if [[ -z $member ]]; then
    chmod +x "$file"
    echo "$file"
  else
    tar -xf "$file" -C "$folder" || fail "could not unpack $file"
    rm "$file"
    echo "$folder/$member"
  fi
}
