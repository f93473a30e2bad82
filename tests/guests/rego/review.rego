package review

main := {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}

name := input.request.object.metadata.name

response := {"allowed": false, "status": {"message": data.complaint}} if name == "bad"

response := {"allowed": true, "warnings": [sprintf("in %v", [object.keys(data.kubernetes.services)])]} if name == "fine"

response := {"allowed": true, "patchType": "JSONPatch", "patch": base64.encode(json.marshal(patch))} if {
	name == "plain"
	patch := [{"op": "add", "path": "/metadata/labels", "value": {"seen": "yes"}}]
}

response := {"allowed": "yes"} if name == "malformed"

deny contains "a bad name" if name == "bad"

fetching if http.send({"method": "GET", "url": input.url})
