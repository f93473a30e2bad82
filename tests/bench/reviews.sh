# shellcheck shell=bash
# Writes the reviews: SIZE.json, and SIZE-privileged.json in which the last container is privileged.

cp "${here:?}/small-pod.json" 1kB.json
cp "$here/../cases/review-pod.json" 7kB.json

# Larger Pods have more containers, so that there is more to check as well as more to read.
# with_containers COUNT
with_containers() {
  awk -v count="$1" '{
    first = index($0, "{\"name\":\"store\",\"image\"")
    container = substr($0, first, index($0, "{\"name\":\"proxy\",\"image\"") - first)
    printf "%s", substr($0, 1, first - 1)
    for (number = 1; number <= count; number++) printf "{\"name\":\"c%04d%s", number, substr(container, 15)
    print substr($0, first)
  }' 7kB.json
}
with_containers 81 >100kB.json
with_containers 865 >1MB.json

for size in 1kB 7kB 100kB 1MB; do
  sed -E 's/(.*)"readOnlyRootFilesystem":true/\1"privileged":true/' $size.json >$size-privileged.json
done

# The ordinary Pod as a client would send it.
sed -E 's/.*"object":(.*),"oldObject".*/\1/; s/"namespace":"default",//; s/,"managedFields":.*\]\},"spec"/},"spec"/' 7kB.json >pod.json
