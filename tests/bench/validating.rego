# The `deny` rules are appended by servers.sh.
package system

main := {
	"apiVersion": "admission.k8s.io/v1",
	"kind": "AdmissionReview",
	"response": response,
}

response := {"uid": input.request.uid, "allowed": true} if count(deny) == 0

else := {"uid": input.request.uid, "allowed": false, "status": {"message": concat("; ", deny)}}
