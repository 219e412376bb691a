package doclinks

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// page is what a Markdown file links to, and what can be linked to in it.
type page struct {
	links   []string
	anchors map[string]bool
}

func parse(source []byte) page {
	p := page{anchors: map[string]bool{}}
	parser := goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser()
	visit(parser.Parse(text.NewReader(source)), func(node ast.Node) {
		switch node := node.(type) {
		case *ast.Link:
			p.links = append(p.links, string(unescape(node.Destination)))
		case *ast.Image:
			p.links = append(p.links, string(unescape(node.Destination)))
		case *ast.Heading:
			first := slug(plainText(node, source))
			anchor := first
			for repeat := 1; p.anchors[anchor]; repeat++ {
				anchor = fmt.Sprintf("%s-%d", first, repeat)
			}
			p.anchors[anchor] = true
		}
	})
	return p
}

func visit(node ast.Node, do func(ast.Node)) {
	do(node)
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		visit(child, do)
	}
}

// plainText returns a heading as a reader sees it, without its markup.
func plainText(heading ast.Node, source []byte) string {
	var plain []byte
	visit(heading, func(node ast.Node) {
		switch node := node.(type) {
		case *ast.AutoLink:
			plain = append(plain, node.Label(source)...)
		case *ast.Text:
			value := node.Value(source)
			if !node.IsRaw() {
				value = unescape(value)
			}
			plain = append(plain, value...)
		}
	})
	return string(plain)
}

func unescape(markdown []byte) []byte {
	return util.ResolveEntityNames(util.ResolveNumericReferences(util.UnescapePunctuations(markdown)))
}

// slug returns the anchor that GitHub gives to the first heading with this text.
func slug(heading string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == ' ':
			return '-'
		case r == '-' || unicode.In(r, unicode.Letter, unicode.Mark, unicode.Nd, unicode.Pc):
			return unicode.ToLower(r)
		}
		return -1
	}, heading)
}
