package builtins

call(name, a) := units.parse_bytes(a[0]) if name == "bytes"

call(name, a) := regex.find_n(a[0], a[1], a[2]) if name == "find"

call(name, a) := regex.split(a[0], a[1]) if name == "split"

call(name, a) := yaml.unmarshal(a[0]) if name == "yaml"

call(name, a) := json.patch(a[0], a[1]) if name == "patch"

call(name, a) := json.patch({"set": {"a", "b", ["c"]}}, a[0]) if name == "patch a set"

call(name, a) := semver.is_valid(a[0]) if name == "valid"

call(name, a) := semver.compare(a[0], a[1]) if name == "compare"

violation contains {"msg": sprintf("case %d: %v.", [index, [result | result := call(it[0], array.slice(it, 1, 9))]])} if {
	some index, it in input.parameters.calls
}
