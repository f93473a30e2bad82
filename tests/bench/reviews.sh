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

# ingresses FIRST LAST: each is a line of about 1 kB, with a host of its own, in one of 100 namespaces.
ingresses() {
  awk -v first="$1" -v last="$2" 'BEGIN {
    annotations = "\"cert-manager.io/cluster-issuer\":\"letsencrypt\",\"nginx.ingress.kubernetes.io/proxy-body-size\":\"16m\""
    for (n = first; n <= last; n++) {
      host = "\"app" n ".example.com\""
      printf "{\"apiVersion\":\"networking.k8s.io/v1\",\"kind\":\"Ingress\",\"metadata\":{\"name\":\"app%d\",\"namespace\":\"n%d\",", n, n % 100
      printf "\"labels\":{\"app.kubernetes.io/name\":\"app%d\",\"app.kubernetes.io/managed-by\":\"Helm\"},\"annotations\":{%s}},", n, annotations
      printf "\"spec\":{\"ingressClassName\":\"nginx\",\"tls\":[{\"hosts\":[%s],\"secretName\":\"app%d\"}],\"rules\":[{\"host\":%s,\"http\":{\"paths\":[", host, n, host
      for (path = 1; path <= 3; path++) {
        printf "%s{\"path\":\"/v%d\",\"pathType\":\"Prefix\",\"backend\":{\"service\":{\"name\":\"app%d\",\"port\":{\"number\":80}}}}", (path > 1 ? "," : ""), path, n
      }
      print "]}}]}}"
    }
  }'
}
