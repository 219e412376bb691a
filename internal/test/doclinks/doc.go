// Package doclinks holds only a test: that the links in the repository's Markdown
// resolve, that the index lists every page, and that the pages which Go source
// names exist.
package doclinks
