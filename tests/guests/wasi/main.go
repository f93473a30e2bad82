// A Kubewarden WASI policy that refuses a Pod named "bad" while the namespace "frozen" exists.
// It searches its input as text, since encoding/json would double the time that the module takes to load.
package main

import (
	"bytes"
	"io"
	"os"
	"unsafe"
)

//go:wasmimport host call
func call(binding unsafe.Pointer, bindingLen uint32, namespace unsafe.Pointer, namespaceLen uint32,
	operation unsafe.Pointer, operationLen uint32, payload unsafe.Pointer, payloadLen uint32) uint32

func address(text string) unsafe.Pointer { return unsafe.Pointer(unsafe.StringData(text)) }

func stdinHolds(text string) bool {
	input, err := io.ReadAll(os.Stdin)
	return err == nil && bytes.Contains(input, []byte(text))
}

func isFrozen() bool {
	const binding, namespace, operation = "kubewarden", "kubernetes", "get_resource"
	const query = `{"api_version": "v1", "kind": "Namespace", "name": "frozen"}`
	status := call(address(binding), uint32(len(binding)), address(namespace), uint32(len(namespace)),
		address(operation), uint32(len(operation)), address(query), uint32(len(query)))
	return status == 0 && stdinHolds(`"name":"frozen"`)
}

func answer() string {
	switch os.Args[1] {
	case "validate-settings":
		if stdinHolds("wrong") {
			return `{"valid": false, "message": "a wrong setting"}`
		}
		return `{"valid": true}`
	case "validate":
		if stdinHolds(`"name":"bad"`) && isFrozen() {
			return `{"accepted": false, "message": "frozen"}`
		}
		return `{"accepted": true}`
	}
	panic("unknown command")
}

func main() { os.Stdout.WriteString(answer()) }
