package hang

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/weft/weft/internal/bootstrap"
)

// sentence puts ranks before words that would follow one of them.
func sentence(ranks []int, words string) string {
	return bootstrap.NameRanks(ranks) + " " + conjugate(len(ranks), words)
}

var plurals = map[string]string{"has": "have", "is": "are", "was": "were", "does": "do", "holds,": "hold,", "waits": "wait"}

func conjugate(subjects int, words string) string {
	if verb, rest, _ := strings.Cut(words, " "); subjects > 1 {
		return cmp.Or(plurals[verb], verb) + " " + strings.ReplaceAll(rest, " or has ", " or have ")
	}
	return words
}

// words says what a rank does, with {peer} and {tag} yet to be filled in.
func (i Item) words() string {
	times := ""
	if i.Count > 1 {
		times = fmt.Sprintf(" (%d of these)", i.Count)
	}
	if i.Detail != "" {
		times += ": " + i.Detail
	}
	switch i.State {
	case Waiting:
		return fmt.Sprintf("has waited %v%s%s", i.For.Round(time.Millisecond), i.place(), times)
	case Running:
		return i.brief()
	case UnderWay:
		return "has under way " + i.operation() + times
	}
	return "holds, unmatched, " + i.operation() + times
}

// brief is words for a conclusion.
func (i Item) brief() string {
	switch {
	case i.State == Waiting:
		return "waits" + i.place()
	case i.State != Running:
		return i.words()
	case i.Call == "":
		return "is outside weft, at " + i.At
	}
	return "is in " + i.Call + " at " + i.At
}

// place says where a goroutine waits, and for what.
func (i Item) place() (text string) {
	if i.At != "" {
		text = " at " + i.At
	}
	name := i.Call[strings.LastIndex(i.Call, ".")+1:]
	switch {
	case i.What == "":
		return text + " in " + i.Call
	case strings.Contains(i.What, name):
		return text + " in " + i.operation()
	}
	return text + " in " + i.Call + ", for " + i.operation()
}

func (i Item) operation() string {
	switch {
	case i.Collective != 0:
		return fmt.Sprintf("%s (collective %d on %s)", i.What, i.Collective, i.Comm)
	case i.Comm != "" && i.Comm != World:
		return i.What + " on " + i.Comm
	}
	return i.What
}

// fill puts the item's own peer and tag into some of its words.
func (i Item) fill(words string) string {
	return fill(words, spell("rank", i.Peer), spell("tag", i.Tag))
}

func fill(words, peer, tag string) string {
	return strings.ReplaceAll(strings.ReplaceAll(words, "{peer}", peer), "{tag}", tag)
}

func spell(noun string, n int) string {
	if n == Any {
		return "any " + noun
	}
	return fmt.Sprint(noun, " ", n)
}
