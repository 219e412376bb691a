package importorder

import (
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

const module = "github.com/weft/weft/"

func TestImportsRunDownward(t *testing.T) {
	tree := os.DirFS("../../..")
	if mod, err := fs.ReadFile(tree, "go.mod"); err != nil || !strings.Contains(string(mod), path.Clean(module)) {
		t.Fatalf("the module %s is not three folders up (%v)", module, err)
	}
	for _, violation := range violations(t, tree) {
		t.Error(violation)
	}
}

func TestEachKindOfViolationIsFound(t *testing.T) {
	for _, c := range []struct{ file, imports, want string }{
		{"proc/a.go", "shm", ""},
		{"shm/a_test.go", "proc", ""},
		{"internal/test/testjob/a.go", "proc", ""},
		{"shm/testdata/a.go", "proc", ""},
		{"shm/a_windows.go", "proc", "not below"},
		{"tcp/a.go", "shm", "not below"},
		{"proc/a.go", "internal/test/testenv", "only for tests"},
		{"examples/heat/a.go", "internal/engine", "public API"},
		{"unlisted/a.go", "shm", "no place"},
		{"a_test.go", "shm", "top level"},
	} {
		source := fmt.Appendf(nil, "package p\nimport %q\n", module+c.imports)
		got := strings.Join(violations(t, fstest.MapFS{c.file: {Data: source}}), "\n")
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s importing %s: got %q, want %q", c.file, c.imports, got, c.want)
		}
	}
}

// violations parses the files itself, because the go command would pass over those
// for other systems and build tags.
func violations(t *testing.T, tree fs.FS) (found []string) {
	err := fs.WalkDir(tree, ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil || file == "." {
			return err
		}
		name, pkg := entry.Name(), path.Dir(file)
		switch {
		case entry.IsDir() && (name == "testdata" || name[0] == '.' || name[0] == '_'):
			return fs.SkipDir
		case path.Ext(name) != ".go":
		case pkg == ".":
			found = append(found, file+": the top level holds no Go files")
		case strings.HasSuffix(name, "_test.go") || listed(forTests, pkg):
		case depth(pkg) < 0:
			found = append(found, file+": its package has no place in layers_test.go")
		default:
			for _, imported := range moduleImports(t, tree, file) {
				if why := objection(pkg, imported); why != "" {
					found = append(found, fmt.Sprintf("%s imports %s, which %s", file, imported, why))
				}
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

// moduleImports returns the packages of this module that a file imports.
func moduleImports(t *testing.T, tree fs.FS, file string) (packages []string) {
	source, err := fs.ReadFile(tree, file)
	if err != nil {
		t.Fatal(err)
	}
	parsed, err := parser.ParseFile(token.NewFileSet(), file, source, parser.ImportsOnly)
	if err != nil {
		t.Fatal(err)
	}
	for _, spec := range parsed.Imports {
		if pkg, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, "\"`"), module); ours {
			packages = append(packages, pkg)
		}
	}
	return packages
}

// objection says why pkg may not import imported, or is empty if it may.
func objection(pkg, imported string) string {
	switch {
	case listed(forTests, imported):
		return "is only for tests"
	case listed(publicOnly, pkg) && strings.HasPrefix(imported, "internal/"):
		return "is not part of the public API"
	case depth(imported) <= depth(pkg):
		return "is not below it in layers_test.go"
	}
	return ""
}

// depth returns the index of a package's layer, or -1 if it has none.
func depth(pkg string) int {
	return slices.IndexFunc(layers, func(layer []string) bool { return listed(layer, pkg) })
}

func listed(patterns []string, pkg string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, err := path.Match(pattern, pkg)
		return err == nil && matched
	})
}
