package gatekeeper

violation contains {"msg": sprintf("%v lacks %v", [input.review.object.metadata.name, missing])} if {
	missing := {label | some label in input.parameters.labels} - {label | input.review.object.metadata.labels[label]}
	count(missing) > 0
}

violation contains {"msg": sprintf("%s exists in %s", [name, namespace])} if {
	name := input.review.object.metadata.name
	data.inventory.namespace[namespace].v1.Service[name]
}

violation contains {"msg": data.messages.reserved} if input.review.object.metadata.name == "reserved"

violation contains {"msg": "both ends match"} if {
	strings.any_prefix_match(input.review.object.metadata.name, input.parameters.starts)
	strings.any_suffix_match({input.review.object.metadata.name}, input.parameters.ends)
}

violation contains {"text": "no msg"} if input.parameters.malformed

violation contains {"msg": "large"} if count(numbers.range(1, input.parameters.range)) < 0

violation contains {"msg": sprintf("case %d: %s.", [index, sprintf(call[0], array.slice(call, 1, 99))])} if {
	some index, call in input.parameters.formats
}

violation contains {"msg": sprintf("case 1000: %v %v %s.", [{name, 3, 20, null, [1]}, {1: set()}, time.now_ns() > 0])} if {
	input.parameters.formats
	name := input.review.object.metadata.name
}
