package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// The agent may be built inside a user's module, whose go.sum covers only what
// that user's imports need.
func TestTheAgentNeedsNoModuleThatProcDoesNot(t *testing.T) {
	modules := func(folder string) []string {
		out, err := exec.Command("go", "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", folder).Output()
		if err != nil {
			t.Fatalf("go list %s: %v", folder, err)
		}
		return slices.Compact(slices.Sorted(strings.FieldsSeq(string(out))))
	}
	have := modules("../../../proc")
	for _, module := range modules(".") {
		if !slices.Contains(have, module) {
			t.Errorf("the agent needs %s, and proc only %v", module, have)
		}
	}
}
