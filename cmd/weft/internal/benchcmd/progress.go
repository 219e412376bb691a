package benchcmd

import (
	"fmt"
	"os"

	"golang.org/x/term"
)

// progress keeps one line up to date if its file is a terminal, and otherwise
// writes nothing. It changes only between measurements, so as to disturb none.
type progress struct {
	file  *os.File
	shown int // the length of the line
}

func (p *progress) show(text string) {
	fd := int(p.file.Fd())
	if !term.IsTerminal(fd) {
		return
	}
	// A line that wraps could not be cleared.
	if width, _, err := term.GetSize(fd); err == nil && width > 0 {
		text = text[:min(len(text), width-1)]
	}
	p.clear()
	fmt.Fprint(p.file, text)
	p.shown = len(text)
}

func (p *progress) clear() {
	if p.shown > 0 {
		fmt.Fprintf(p.file, "\r%*s\r", p.shown, "")
		p.shown = 0
	}
}
