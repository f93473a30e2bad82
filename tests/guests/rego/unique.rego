package unique

violation contains {"msg": name} if {
	data.inventory.namespace[_].v1.ConfigMap[name].data.value == input.review.object.data.value
}
