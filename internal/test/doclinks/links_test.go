package doclinks

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

const (
	// Fixtures build their paths from this, so that they are not taken for mentions.
	folder = "docs/"
	index  = folder + "README.md"
)

// mention finds a path into the folder, unless it is the tail of a URL or of another path.
var mention = regexp.MustCompile(`(?:^|[^\w./-])(?:\.\.?/)*(` + folder + `[\w./-]*\w)`)

func TestLinksResolve(t *testing.T) {
	for _, problem := range problems(t, os.DirFS("../../..")) {
		t.Error(problem)
	}
}

func TestEachKindOfBrokenLinkIsFound(t *testing.T) {
	const headings = "# The `Comm.Shrink` call, *again*\n## Twice\n## Twice\n## 8 µs &amp; a\\_b\n"
	for _, c := range []struct{ name, file, text, want string }{
		{"file and folder", "a.md", "[a](" + index + ") [b](" + folder + ") [c](/a.md) [d](a%2Emd) [e](.)", ""},
		{"other site", "a.md", "[a](https://example.com/gone#x) [b](mailto:a@example.com)", ""},
		{"code", "a.md", "`[a](gone)`\n```\n[a](gone)\n```", ""},
		{"slugs", "a.md", headings + "[a](#the-commshrink-call-again) [b](#twice-1) [c](#8-µs--a_b)", ""},
		{"missing file", "a.md", "[a](gone.md)", "does not exist"},
		{"missing image", "a.md", "![a](gone.svg)", "does not exist"},
		{"reference", "a.md", "[a]\n\n[a]: gone.md", "does not exist"},
		{"table", "a.md", "| a | b |\n|---|---|\n| ` | [a](gone.md) ` |", "does not exist"},
		{"wrong case", "a.md", "[a](A.md)", "does not exist"},
		{"outside", "a.md", "[a](../a.md)", "does not exist"},
		{"malformed", "a.md", "[a](%zz)", "not a URL"},
		{"heading here", "a.md", headings + "[a](#twice-2)", "no heading"},
		{"heading elsewhere", "a.md", "# Here\n[a](" + index + "#here)", "no heading"},
		{"unlisted page", folder + "guide/b.md", "# B", "not listed"},
		{"good mention", "a.go", "// See " + index + ". Not example.com/" + folder + "gone.", ""},
		{"mention in a comment", "a.go", "// See " + folder + "gone.md.", "does not exist"},
		{"mention in a string", "a.go", `"../../` + folder + `gone.sh"`, "does not exist"},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := problems(t, fstest.MapFS{
				index:                 {Data: []byte("[A](guide/a.md#a)")},
				folder + "guide/a.md": {Data: []byte("# A\r\n")},
				c.file:                {Data: []byte(c.text)},
			})
			if c.want == "" && len(got) > 0 || c.want != "" && (len(got) != 1 || !strings.Contains(got[0], c.want)) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

// repository is what the checks need of a tree. Paths are looked up here and not on
// disk, so that one in the wrong case fails on every system.
type repository struct {
	exists   map[string]bool
	pages    map[string]page
	mentions map[string][]string // by Go file
}

func problems(t *testing.T, tree fs.FS) (found []string) {
	repo, err := read(tree)
	if err != nil {
		t.Fatal(err)
	}
	if !repo.exists[index] {
		t.Fatalf("%s is missing", index)
	}
	listed := map[string]bool{index: true}
	for file, page := range repo.pages {
		for _, link := range page.links {
			target, why := repo.resolve(file, link)
			if why != "" {
				found = append(found, fmt.Sprintf("%s links to %s, which %s", file, link, why))
			}
			if file == index {
				listed[target] = true
			}
		}
	}
	for file := range repo.pages {
		if strings.HasPrefix(file, folder) && !listed[file] {
			found = append(found, file+" is not listed in "+index)
		}
	}
	for file, targets := range repo.mentions {
		for _, target := range targets {
			if !repo.exists[target] {
				found = append(found, fmt.Sprintf("%s mentions %s, which does not exist", file, target))
			}
		}
	}
	slices.Sort(found)
	return found
}

func read(tree fs.FS) (repository, error) {
	repo := repository{map[string]bool{}, map[string]page{}, map[string][]string{}}
	err := fs.WalkDir(tree, ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		repo.exists[file] = true
		ext := path.Ext(file)
		if entry.IsDir() || ext != ".md" && ext != ".go" {
			return nil
		}
		source, err := fs.ReadFile(tree, file)
		if err != nil {
			return err
		}
		if ext == ".md" {
			repo.pages[file] = parse(source)
			return nil
		}
		for _, match := range mention.FindAllSubmatch(source, -1) {
			repo.mentions[file] = append(repo.mentions[file], string(match[1]))
		}
		return nil
	})
	return repo, err
}

// resolve returns the path to which a link in file leads, and why the link is broken
// if it is. Links to other sites are not followed.
func (r repository) resolve(file, link string) (target, why string) {
	u, err := url.Parse(link)
	switch {
	case err != nil:
		return "", "is not a URL"
	case u.Scheme != "" || u.Host != "":
		return "", ""
	case u.Path == "":
		target = file
	case path.IsAbs(u.Path):
		target = path.Join(".", u.Path)
	default:
		target = path.Join(path.Dir(file), u.Path)
	}
	switch {
	case !r.exists[target]:
		return target, "does not exist"
	case u.Fragment != "" && !r.pages[target].anchors[u.Fragment]:
		return target, "names no heading"
	}
	return target, ""
}
