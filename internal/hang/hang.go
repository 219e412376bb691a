// Package hang explains why a job does not go on. Each rank gives its Part, and Report
// draws a conclusion from them all. Every rank that it names is a rank of the world.
package hang

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"time"
)

// A Part is what one rank is doing.
type Part struct {
	Status  string `json:",omitempty"` // in place of the rest, as the words that follow "rank N"
	Items   []Item `json:",omitempty"`
	Omitted int    `json:",omitempty"` // how many more there are
	Comms   []Comm `json:",omitempty"`
}

// World is the name of the communicator of all ranks.
const World = "the world"

// A Comm is a communicator, or what stands on a private one.
type Comm struct {
	Name    string // the same on all its members
	Entered int    // how many collectives the rank has begun on it

	// These are given only if an item names it, and it is not the world.
	Members []int  `json:",omitempty"`
	Origin  string `json:",omitempty"` // the call that made it
}

// A State says what kind of thing an Item is.
type State uint8

// The states, in the order that they are listed.
const (
	Waiting   State = iota // a goroutine is blocked in it
	Running                // it is a goroutine that is in no such wait
	UnderWay               // nothing waits for it alone
	Unmatched              // it has arrived, and nothing has asked for it
)

// An Item is one thing that a rank waits for, does or holds.
type Item struct {
	State  State
	What   string // in this and the detail, {peer} and {tag} stand for those fields
	Detail string `json:",omitempty"`
	Comm   string `json:",omitempty"`

	Peer       int  // the rank that it needs or has come from, Any or None
	Tag        int  `json:",omitempty"` // or Any
	Collective int  `json:",omitempty"` // its number on the communicator, from 1
	Wants      bool `json:",omitempty"` // it is a receive or a probe that has no message
	Lock       bool `json:",omitempty"` // it is one on the peer's part of a window: wanted if Waiting, and otherwise held

	Call  string        `json:",omitempty"` // the function of weft that the goroutine is in
	At    string        `json:",omitempty"` // the program's line
	For   time.Duration `json:",omitempty"`
	Count int           `json:",omitempty"` // of those that are alike
}

// The special peers and tags.
const (
	Any  = -1
	None = -2
)

// Encode returns the text in which a part travels.
func (p Part) Encode() string {
	text, _ := json.Marshal(p) // it holds only strings and integers
	return string(text)
}

// Decode undoes Encode. Any other text is a status.
func Decode(text string) (p Part) {
	if json.Unmarshal([]byte(text), &p) != nil {
		return Part{Status: text}
	}
	return p
}

// A Collector makes a Part. Its zero value is ready for use.
type Collector struct {
	byState [len(maxItems)][]Item
	places  map[Item]int
	omitted int
	comms   []Comm
}

// maxCollected is how many items of each state are looked at, so that a rank with millions still answers in time.
const maxCollected = 4096

// Add adds an item, or counts it with one that differs only in how long it has lasted.
func (c *Collector) Add(item Item) {
	items, key := &c.byState[item.State], item
	if len(*items) >= maxCollected && !item.Lock {
		c.omitted++
		return
	}
	key.For = 0
	place, known := c.places[key]
	if !known {
		if c.places == nil {
			c.places = map[Item]int{}
		}
		place, c.places[key], *items = len(*items), len(*items), append(*items, item)
	}
	kept := &(*items)[place]
	kept.Count, kept.For = kept.Count+1, max(kept.For, item.For)
}

// AddComm adds a communicator.
func (c *Collector) AddComm(comm Comm) { c.comms = append(c.comms, comm) }

// These bound a Part, which so fits one request to the launcher.
const (
	maxComms   = 2048
	maxMembers = 1 << 16
)

var maxItems = [...]int{Waiting: 16, Running: 3, UnderWay: 8, Unmatched: 8}

// Part returns the items that matter most, and the communicators.
func (c *Collector) Part() (p Part) {
	p.Omitted = c.omitted
	urgency := func(i Item) distance {
		if i.Lock { // others may be waiting for it
			return 0
		}
		return leastDistance(p.Items, i)
	}
	for state, items := range c.byState {
		if State(state) != Running { // those come in order
			slices.SortStableFunc(items, func(a, b Item) int {
				return cmp.Or(cmp.Compare(urgency(a), urgency(b)), cmp.Compare(a.Comm, b.Comm),
					a.Collective-b.Collective, cmp.Compare(a.What, b.What), cmp.Compare(a.At, b.At), a.Tag-b.Tag, a.Peer-b.Peer)
			})
		}
		kept := min(len(items), maxItems[state])
		p.Items, p.Omitted = append(p.Items, items[:kept]...), p.Omitted+len(items)-kept
	}
	room := maxMembers
	for _, comm := range c.comms {
		named := slices.ContainsFunc(p.Items, func(item Item) bool { return item.Comm == comm.Name })
		if !named || len(comm.Members) > room {
			comm.Members, comm.Origin = nil, ""
		}
		if named || len(p.Comms) < maxComms {
			p.Comms, room = append(p.Comms, comm), room-len(comm.Members)
		}
	}
	return p
}

// A distance says how far a message is from matching a receive. Those that differ only in their
// tags come first, by that difference.
type distance int64

const (
	otherComm distance = math.MaxInt32 + 1 + iota
	otherSource
	unrelated
)

func distanceOf(receive, message Item) distance {
	if !receive.Wants || message.State != Unmatched || message.Collective != 0 {
		return unrelated
	}
	source, tag := receive.Peer == Any || receive.Peer == message.Peer, receive.Tag == Any || receive.Tag == message.Tag
	switch comm := receive.Comm == message.Comm; {
	case comm && source && !tag:
		return distance(max(receive.Tag-message.Tag, message.Tag-receive.Tag))
	case !comm && source && tag:
		return otherComm
	case comm && !source && tag:
		return otherSource
	}
	return unrelated
}

func leastDistance(receives []Item, message Item) distance {
	least := unrelated
	for _, receive := range receives {
		least = min(least, distanceOf(receive, message))
	}
	return least
}
