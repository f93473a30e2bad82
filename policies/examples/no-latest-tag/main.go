// A policy as a WASI command: the argument says what is asked, and JSON comes in and goes out.
package main

import (
	_ "embed"
	"encoding/json"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
)

//go:embed policy.yaml
var description []byte

type input struct {
	Request struct {
		Object struct {
			Spec struct{ InitContainers, Containers []container }
		}
	}
	Settings map[string][]string
}

type container struct{ Image string }

type reply struct {
	Denials []report `json:"denials,omitempty"`
	Error   string   `json:"error,omitempty"`
}

type report struct {
	Path    string `json:"path"`
	Message string `json:"message"`
}

func main() {
	if os.Args[1] == "describe" {
		os.Stdout.Write(description)
		return
	}
	// For "check-settings" the request is null, so the same code serves it and "evaluate".
	answer, _ := json.Marshal(evaluate())
	os.Stdout.Write(answer)
}

func evaluate() (answer reply) {
	var in input
	text, err := io.ReadAll(os.Stdin)
	if err == nil {
		err = json.Unmarshal(text, &in)
	}
	if err != nil {
		return reply{Error: err.Error()}
	}
	for key := range in.Settings {
		if key != "exempt" {
			return reply{Error: key + ": there is no such setting"}
		}
	}
	check := func(list string, containers []container) {
		for index, container := range containers {
			exempts := func(prefix string) bool { return strings.HasPrefix(container.Image, prefix) }
			if !hasVersion(container.Image) && !slices.ContainsFunc(in.Settings["exempt"], exempts) {
				path := "/spec/" + list + "/" + strconv.Itoa(index) + "/image"
				answer.Denials = append(answer.Denials, report{path, "name a version or a digest"})
			}
		}
	}
	check("initContainers", in.Request.Object.Spec.InitContainers)
	check("containers", in.Request.Object.Spec.Containers)
	return answer
}

func hasVersion(image string) bool {
	// An earlier colon belongs to the registry's port.
	name := image[strings.LastIndex(image, "/")+1:]
	return strings.Contains(name, ":") && !strings.HasSuffix(name, ":latest")
}
