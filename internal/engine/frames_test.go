package engine_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/rma"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/internal/test/testwire"
	"github.com/weft/weft/internal/transport"
)

// The fuzzer's input is a list of frames:
//
//	the sender less one (1) | the body's length (1) | header (32) | body
const scriptHeadBytes = 2 + transport.HeaderBytes

func script(frames []frame) (b []byte) {
	for _, f := range frames {
		head := [scriptHeadBytes]byte{byte(f.from - 1), byte(len(f.body))}
		f.header.Put(head[2:])
		b = slices.Concat(b, head[:], f.body)
	}
	return b
}

func framesOf(b []byte) (frames []frame) {
	for len(b) >= scriptHeadBytes {
		end := min(scriptHeadBytes+int(b[1]), len(b))
		f := frame{from: 1 + int(b[0]&1), body: b[scriptHeadBytes:end:end]}
		f.header.Get(b[2:])
		frames, b = append(frames, f), b[end:]
	}
	return frames
}

type header = transport.Header

func fromOne(h header, body ...[]byte) frame { return frame{1, h, slices.Concat(body...)} }

func ones(n int) []byte   { return bytes.Repeat([]byte{1}, n) }
func u32(n uint32) []byte { return binary.LittleEndian.AppendUint32(nil, n) }
func u64(n uint64) []byte { return binary.LittleEndian.AppendUint64(nil, n) }

// What docs/internals/formats.md calls these.
const (
	kindDepartures = 1

	wantsReply, flows, hasRuns, fetches, stops = 1, 2, 4, 8, 16

	ofMessage = 2 // in a Data frame

	lock, abandon, unlock, released, broken = 2, 3, 4, 5, 6
	updatable, pause, resume                = 7, 8, 9
)

var (
	sum  = uint16(rma.CodeOf(elem.Sum, elem.Of[int64]().Class))
	swap = uint16(rma.SwapCode(elem.Of[int16]().Class))
)

func tagged(tag uint64) uint64 { return tag<<32 | uint64(elem.Bytes) }

func flow(id uint32, flags uint8, n int) (frames []frame) {
	for range n / 128 {
		frames = append(frames, fromOne(header{Kind: transport.Data, ID: id, Flags: flags}, ones(128)))
	}
	return frames
}

func then(first frame, rest []frame, more ...frame) []frame {
	return slices.Concat([]frame{first}, rest, more)
}

func notice(scope uint64, code uint16, word uint64) frame {
	return fromOne(header{Kind: engine.KindControl, Scope: scope, Code: code, Place: word})
}

// wellFormed holds frames of every kind that leave the link up.
var wellFormed = map[string][]frame{
	"departure":      {fromOne(header{Kind: kindDepartures}, u32(2<<1|1))},
	"eager":          {fromOne(header{Kind: engine.KindEager, Place: tagged(0)}, ones(16)), fromOne(header{Kind: engine.KindEager, Place: tagged(7)}, ones(128))},
	"eager too long": {fromOne(header{Kind: engine.KindEager, Scope: inPair, Place: tagged(0)}, ones(100))},
	"huge offer":     then(fromOne(header{Kind: engine.KindOffer, ID: 9, Place: tagged(1), Size: 1 << 40}), flow(9, ofMessage, longBytes)),
	"scattered":      then(fromOne(header{Kind: engine.KindOffer, ID: 9, Place: tagged(2), Size: 256}), flow(9, ofMessage, 256)),
	"withdrawn":      {fromOne(header{Kind: engine.KindOffer, ID: 9, Place: tagged(1), Size: 256}), fromOne(header{Kind: engine.KindWithdraw, ID: 9})},
	"accept":         {fromOne(header{Kind: engine.KindAccept, ID: idOffer, Size: longBytes}), fromOne(header{Kind: engine.KindCredit, Size: 100})},
	"accept of a part": {
		fromOne(header{Kind: engine.KindAccept, ID: idOffer, Size: 8}),
		fromOne(header{Kind: engine.KindRefuse, ID: idOffer}),
	},
	"refusals": {fromOne(header{Kind: engine.KindRefuse, ID: idOffer, Code: 1}), fromOne(header{Kind: engine.KindRefuse, ID: idOffer, Code: 1})},
	"starved": {
		fromOne(header{Kind: engine.KindStarved, Size: 128}),
		fromOne(header{Kind: engine.KindEager, Place: tagged(7)}, ones(8)),
		fromOne(header{Kind: engine.KindStarved, ID: 7, Size: 1365}),
		fromOne(header{Kind: engine.KindStarved, Scope: inPair, Size: 1365}),
	},
	"solicit": {fromOne(header{Kind: engine.KindSolicit}, ones(32)), fromOne(header{Kind: engine.KindCredit, Flags: 1})},
	"offer and put with one ID": slices.Concat([]frame{
		fromOne(header{Kind: engine.KindOffer, ID: 9, Place: tagged(1), Size: 256}),
		fromOne(header{Kind: engine.KindPut, Scope: inCreated, ID: 9, Flags: flows, Size: longBytes}),
	}, flow(9, 0, longBytes), flow(9, ofMessage, 256)),
	"collective": {fromOne(header{Kind: engine.KindEager, Scope: inCollective, Flags: 1, Code: 1, Place: 16}, ones(16))},
	"revoke":     {fromOne(header{Kind: engine.KindRevoke, Scope: inCollective, Code: 5, ID: 2, Size: 1})},
	"inquiries": {
		fromOne(header{Kind: engine.KindInquiry, Scope: inCollective}),
		fromOne(header{Kind: engine.KindInquiry, Scope: inCollective, Place: 1}),
		fromOne(header{Kind: engine.KindInquiry, Scope: inCollective, Place: math.MaxUint64}),
		fromOne(header{Kind: engine.KindInquiry, Scope: inCreated, Place: 1}),
	},
	"answers": {
		fromOne(header{Kind: engine.KindAnswer, Scope: inCollective, Place: 1}),
		fromOne(header{Kind: engine.KindAnswer, Scope: inCollective, Place: 1}, u64(math.MaxUint64), u32(math.MaxUint32)),
		fromOne(header{Kind: engine.KindAnswer, Scope: inCollective, Place: 2, Flags: 1}),
		fromOne(header{Kind: engine.KindAnswer, Scope: inCreated, Flags: 1}, ones(12)),
	},
	"agreement": {
		fromOne(header{Kind: engine.KindAgree, Scope: inPair}),
		fromOne(header{Kind: engine.KindAgree, Scope: inPair, Code: 1, Flags: 1, Place: 128}, []byte{3}),
		fromOne(header{Kind: engine.KindAgree, Scope: inPair, Code: 3, Place: 128}),
	},
	"batch": {fromOne(header{Kind: engine.KindWrites, Scope: inAllocated, Flags: wantsReply},
		u64(504<<24|8<<16), ones(8), u64(8<<24|8<<16|uint64(sum)), ones(8), u64(505<<24|8<<16), ones(8))},
	"puts": {
		fromOne(header{Kind: engine.KindPut, Scope: inCreated, Place: longBytes - 8, Size: 8}, ones(8)),
		fromOne(header{Kind: engine.KindPut, Scope: inWritable, Place: math.MaxUint64, Size: 8}, ones(8)),
		fromOne(header{Kind: engine.KindPut, Scope: inReadable, Size: 8}, ones(8)),
		fromOne(header{Kind: engine.KindPut, Scope: inDynamic, Place: 16 + longBytes - 8, Size: 8}, ones(8)),
	},
	"gets": {
		fromOne(header{Kind: engine.KindGet, Scope: inReadable, Flags: wantsReply, Size: longBytes}),
		fromOne(header{Kind: engine.KindGet, Scope: inAlloc, Flags: wantsReply | flows, Size: longBytes}),
		fromOne(header{Kind: engine.KindGet, Scope: inCreated, Flags: wantsReply | hasRuns, Size: longBytes}, u32(1), u64(500), u32(12)),
	},
	"updates": {
		fromOne(header{Kind: engine.KindUpdate, Scope: inWritable, Code: sum, Flags: wantsReply | fetches, Place: longBytes - 8, Size: 8}, ones(8)),
		fromOne(header{Kind: engine.KindUpdate, Scope: inAllocated, Code: swap, Flags: wantsReply | fetches, Place: longBytes - 2, Size: 2}, ones(4)),
		fromOne(header{Kind: engine.KindUpdate, Scope: inCreated, Code: sum, Flags: hasRuns, Size: longBytes}, u32(1), u64(496), u32(16), ones(16)),
	},
	"replies": then(fromOne(header{Kind: engine.KindReply, ID: idShortGet}, ones(16)), flow(idLongGet, 1, longBytes),
		fromOne(header{Kind: engine.KindReply, ID: idFetch, Code: 3})),
	"unlock behind a long put": slices.Concat([]frame{
		notice(inCreated, lock, 2),
		fromOne(header{Kind: engine.KindPut, Scope: inCreated, ID: 9, Flags: flows, Size: longBytes}),
		notice(inCreated, unlock, 2),
	}, flow(9, 0, longBytes)),
	"stopped put": then(fromOne(header{Kind: engine.KindPut, Scope: inCreated, ID: 9, Flags: flows, Size: longBytes}), flow(9, 0, 128),
		fromOne(header{Kind: engine.KindPut, Scope: inCreated, ID: 9, Flags: stops}),
		fromOne(header{Kind: engine.KindPut, Scope: 1 << 40, ID: 9, Flags: stops}),
		fromOne(header{Kind: engine.KindPut, Scope: inCreated, ID: 9, Flags: flows, Size: longBytes})),
	"pause":          {notice(inAllocated, updatable, 0), notice(inCreated, pause, 0), notice(inCreated, resume, 0), notice(inCreated, resume, 0)},
	"abandoned lock": {notice(inAllocated, lock, 2), notice(inAllocated, released, 0), notice(inAllocated, abandon, 2)},
	"epochs":         {notice(inDynamic, 0, 0), notice(inDynamic, 1, 0), notice(inCreated, broken, 4<<48|1)},
	"mapping":        {notice(inAlloc, 0, 0), notice(inAlloc, 1, 0), notice(inMailbox, 2, 7)},
}

// malformed holds frames that end the link.
var malformed = map[string][]frame{
	"unknown kind":           {fromOne(header{Kind: 200})},
	"departure of no rank":   {fromOne(header{Kind: kindDepartures}, u32(3<<1))},
	"eager over the limit":   {fromOne(header{Kind: engine.KindEager}, ones(eagerBytes+1))},
	"eager beyond credit":    slices.Repeat([]frame{fromOne(header{Kind: engine.KindEager, Place: tagged(7)}, ones(eagerBytes))}, 6),
	"impossible offer":       {fromOne(header{Kind: engine.KindOffer, Size: math.MaxUint64})},
	"data beyond the offer":  then(fromOne(header{Kind: engine.KindOffer, ID: 9, Place: tagged(0), Size: 128}), flow(9, ofMessage, 128)),
	"accepting too much":     {fromOne(header{Kind: engine.KindAccept, ID: idOffer, Size: longBytes + 1})},
	"impossible credit":      {fromOne(header{Kind: engine.KindCredit, Size: 1 << 40})},
	"refusal for no reason":  {fromOne(header{Kind: engine.KindRefuse, ID: idOffer, Code: 3})},
	"starved in no line":     {fromOne(header{Kind: engine.KindStarved, ID: 8, Size: 128})},
	"starved beyond a grant": {fromOne(header{Kind: engine.KindStarved, Size: 1 << 40})},
	"starved collective":     {fromOne(header{Kind: engine.KindStarved, Scope: inCollective, Size: 128})},
	"solicit cut short":      {fromOne(header{Kind: engine.KindSolicit}, ones(31))},
	"revoke with no cause":   {fromOne(header{Kind: engine.KindRevoke, Scope: inCollective, Code: 99})},
	"answer cut short":       {fromOne(header{Kind: engine.KindAnswer, Scope: inCollective, Place: 1}, ones(11))},
	"oversized answer":       {fromOne(header{Kind: engine.KindAnswer, Scope: inCollective, Place: 1}, ones(13))},
	"oversized proposal":     {fromOne(header{Kind: engine.KindAgree, Scope: inPair, Code: 1}, ones(2))},
	"cut batch":              {fromOne(header{Kind: engine.KindWrites, Scope: inCreated}, u64(8<<16), ones(7))},
	"put of another size":    {fromOne(header{Kind: engine.KindPut, Scope: inWritable, Place: longBytes - 8, Size: 8}, ones(9))},
	"run out of bounds":      {fromOne(header{Kind: engine.KindPut, Scope: inDynamic, Flags: hasRuns, Place: 16, Size: longBytes}, u32(1), u64(longBytes-7), u32(8), ones(8))},
	"countless runs":         {fromOne(header{Kind: engine.KindGet, Scope: inReadable, Flags: hasRuns}, u32(math.MaxUint32))},
	"half an element":        {fromOne(header{Kind: engine.KindUpdate, Scope: inCreated, Code: sum, Size: 4}, ones(4))},
	"runs of no operator":    {fromOne(header{Kind: engine.KindUpdate, Scope: inAllocated, Code: 0xFFFF, Flags: hasRuns, Size: 8}, u32(0))},
	"pause of no updates":    {notice(inDynamic, pause, 0)},
	"long reply":             {fromOne(header{Kind: engine.KindReply, ID: idShortGet}, ones(17))},
	"reply for a flow":       {fromOne(header{Kind: engine.KindReply, ID: idLongGet})},
	"misplaced reply":        {fromOne(header{Kind: engine.KindReply, ID: idFetch, Place: 1}, ones(8))},
	"unlock with no lock":    {notice(inAllocated, unlock, 2)},
	"mapping the heap":       {notice(inWritable, 0, 0)},
	"lock by an outsider":    {{2, header{Kind: engine.KindControl, Scope: inCreated, Code: lock}, nil}},
}

func TestWellFormedFramesLeaveTheLinkUp(t *testing.T) {
	for name, frames := range wellFormed {
		t.Run(name, func(t *testing.T) {
			v := newVictim(t)
			defer v.finish()
			if cause := v.take(frames)[1]; cause != nil {
				t.Fatal(cause)
			}
		})
	}
}

func TestMalformedFrameEndsOnlyItsOwnLink(t *testing.T) {
	for name, frames := range malformed {
		t.Run(name, func(t *testing.T) {
			v := newVictim(t)
			defer v.finish()
			last := frames[len(frames)-1]
			causes, want := v.take(frames), fmt.Sprintf("kind %d", last.header.Kind)
			if !strings.Contains(fmt.Sprint(causes[last.from]), want) || causes[3-last.from] != nil {
				t.Fatalf("after a frame of %s from rank %d, the links have ended with %v", want, last.from, causes)
			}
		})
	}
}

func FuzzFramesWriteOnlyWhereTheyMay(f *testing.F) {
	for _, cases := range []map[string][]frame{wellFormed, malformed} {
		for _, frames := range cases {
			f.Add(script(frames))
		}
	}
	f.Fuzz(endure)
}

// A victim is slow to make, so the fuzzer tries few inputs. These are likelier to
// reach a handler's limits: real exchanges, with a field here and there at an extreme.
func TestExchangesWithExtremeFieldsWriteOnlyWhereTheyMay(t *testing.T) {
	seeds, names := 20, slices.Sorted(maps.Keys(wellFormed))
	if testjob.Long() {
		seeds = 5000
	}
	extremes := []uint64{0, 1, 2, 3, 7, 8, 9, idOffer, idLongGet, idFetch, 129, longBytes - 1, longBytes, longBytes + 1, 1<<31 - 1, 1 << 32, 1 << 63, math.MaxUint64}
	for seed := range seeds {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		var frames []frame
		for range 6 {
			frames = append(frames, wellFormed[names[random.IntN(len(names))]]...)
		}
		for range 4 {
			f, n := &frames[random.IntN(len(frames))], extremes[random.IntN(len(extremes))]
			switch h := &f.header; random.IntN(8) {
			case 0:
				h.Kind = transport.Kind(random.IntN(int(engine.KindSolicit) + 1))
			case 1:
				h.Flags = uint8(random.IntN(16))
			case 2:
				h.Code = uint16(random.IntN(32)<<8 | random.IntN(16))
			case 3:
				h.ID = uint32(n)
			case 4:
				h.Scope = random.Uint64N(scopes)
			case 5:
				h.Place = n
			case 6:
				h.Size = n
			default:
				f.body = f.body[:random.IntN(len(f.body)+1)]
			}
		}
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { endure(t, script(frames)) })
	}
}

func endure(t *testing.T, input []byte) {
	v := newVictim(t)
	testwire.Frugal(t, len(input), func() { v.take(framesOf(input)) })
	v.finish()
}
