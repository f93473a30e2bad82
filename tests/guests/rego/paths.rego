# Gives the paths of data.inventory, each with the object's value. It also shows a map that has been left empty.
package paths

violation contains {"msg": concat("/", path)} if {
	walk(data.inventory, [path, value])
	value == {}
}

violation contains {"msg": concat("/", array.concat(path, [value.data.value]))} if {
	walk(data.inventory, [path, value])
	value.data.value
}

violation contains {"msg": "inventory"} if data.inventory
