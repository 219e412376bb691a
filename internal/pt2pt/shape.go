package pt2pt

import (
	"fmt"
	"strings"

	"github.com/weft/weft/internal/base/errs"
	"github.com/weft/weft/internal/elem"
	"github.com/weft/weft/internal/engine"
	"github.com/weft/weft/internal/transport/board"
)

// Kind names a collective. Its blocking, nonblocking and persistent forms are of one kind.
type Kind uint8

// The collectives. Their values travel between ranks, in five bits.
const (
	Barrier Kind = iota
	Bcast
	Reduce
	Allreduce
	Scan
	Exscan
	ReduceScatter
	Gather
	Scatter
	Allgather
	Alltoall
	Gatherv
	Scatterv
	Allgatherv
	Alltoallv
	GathervInto
	ScattervInto
	AllgathervInto
	AlltoallvInto
	BcastValue
	GatherValues
	ScatterValues
	AllgatherValues
	Split
	Dup
	boardSetup
)

// traits say which parts of a Shape mean something to the user of a collective.
type traits uint8

const (
	rooted traits = 1 << iota
	typed
	sized
	reducing
)

var kinds = [kindMask + 1]struct {
	name string
	traits
}{
	Barrier: {"Barrier", 0}, Bcast: {"Bcast", rooted | typed | sized},
	Reduce: {"Reduce", rooted | typed | sized | reducing}, Allreduce: {"Allreduce", typed | sized | reducing},
	Scan: {"Scan", typed | sized | reducing}, Exscan: {"Exscan", typed | sized | reducing},
	ReduceScatter: {"ReduceScatter", typed | sized | reducing},
	Gather:        {"Gather", rooted | typed | sized}, Scatter: {"Scatter", rooted | typed | sized},
	Allgather: {"Allgather", typed | sized}, Alltoall: {"Alltoall", typed | sized},
	Gatherv: {"Gatherv", rooted | typed}, Scatterv: {"Scatterv", rooted | typed},
	Allgatherv: {"Allgatherv", typed}, Alltoallv: {"Alltoallv", typed},
	GathervInto: {"GathervInto or GatherLayout", rooted | typed}, ScattervInto: {"ScattervInto or ScatterLayout", rooted | typed},
	AllgathervInto: {"AllgathervInto or AllgatherLayout", typed | sized}, AlltoallvInto: {"AlltoallvInto or AlltoallLayout", typed},
	BcastValue: {"BcastValue", rooted}, GatherValues: {"GatherValues", rooted}, ScatterValues: {"ScatterValues", rooted},
	AllgatherValues: {"AllgatherValues", 0}, Split: {"Split", 0}, Dup: {"Dup, or the making of a window or a domain", 0},
}

func (k Kind) String() string { return kinds[k&kindMask].name }

// Shape is what all ranks must agree on in one collective call. Every message and
// post of the call carries a digest of it, and its reader compares.
type Shape struct {
	Kind     Kind
	Op       elem.Op // zero for a user's
	Root     int
	Division uint32 // in place of a root: a hash of the lengths of parts that all ranks know
	Bytes    int
	Type     *elem.Type
}

// A Digest is a Shape as it travels. Its Lead is that of an eager message's header:
//
//	frame kind (8 bits) | collective (5) | operator (4) | element type (15) | root (32)
type Digest board.Digest

const (
	kindAt, opAt, typeAt, rootAt = 8, 13, 17, 32
	kindMask, opMask, typeMask   = 1<<5 - 1, 1<<4 - 1, 1<<15 - 1

	// Signatures below this are those of numbers, and stand for themselves. Others are hashed.
	plainSignatures = 32
	// So are lengths from this on.
	plainBytes = 1 << 31
)

func (s *Shape) digest() Digest {
	signature, bytes := s.Type.Signature, uint64(s.Bytes)
	if bytes >= plainBytes {
		bytes = plainBytes | (bytes ^ bytes>>31)
	}
	return DigestOf(s.Kind, s.Op, s.Root|int(s.Division), int(bytes), signature)
}

// DigestOf returns that of a Shape whose length is below 2 GiB.
func DigestOf(kind Kind, op elem.Op, root, bytes int, signature elem.Signature) Digest {
	if signature >= plainSignatures {
		signature = plainSignatures + signature%(typeMask+1-plainSignatures)
	}
	return Digest{uint64(engine.KindEager) | uint64(kind)<<kindAt | uint64(op)<<opAt | uint64(signature)<<typeAt | uint64(root)<<rootAt, uint32(bytes)}
}

func (d Digest) kind() Kind                { return Kind(d.Lead >> kindAt & kindMask) }
func (d Digest) op() elem.Op               { return elem.Op(d.Lead >> opAt & opMask) }
func (d Digest) signature() elem.Signature { return elem.Signature(d.Lead >> typeAt & typeMask) }
func (d Digest) root() int                 { return int(int32(d.Lead >> rootAt)) }

func (d Digest) String() string {
	kind := kinds[d.kind()]
	var parts []string
	if kind.traits&rooted != 0 {
		parts = append(parts, "root "+spell(d.root()))
	}
	switch {
	case kind.traits&sized != 0 && d.Bytes >= plainBytes:
		parts = append(parts, "2 GiB or more of "+d.elements())
	case kind.traits&sized != 0:
		parts = append(parts, d.length())
	case kind.traits&typed != 0:
		parts = append(parts, d.elements())
	}
	switch {
	case kind.traits&reducing != 0 && d.op() == 0:
		parts = append(parts, "an operator from NewOp")
	case kind.traits&reducing != 0:
		parts = append(parts, d.op().String())
	case parts == nil:
		return kind.name
	}
	return fmt.Sprintf("%s (%s)", kind.name, strings.Join(parts, ", "))
}

func (d Digest) elements() string {
	if d.signature() >= plainSignatures {
		return fmt.Sprintf("the array or struct with hash %04x", uint32(d.signature()))
	}
	return d.signature().String()
}

func (d Digest) length() string {
	if size := d.signature().Size(); size > 1 {
		return fmt.Sprintf("%d × %s = %d bytes", int(d.Bytes)/size, d.elements(), d.Bytes)
	}
	return fmt.Sprintf("%d bytes of %s", d.Bytes, d.elements())
}

// compare returns an error that gives both sides, unless a member's digest agrees with k's.
func (k *Call) compare(theirs Digest, rank int) error {
	what, cause := k.digest.differenceFrom(theirs)
	if cause == nil {
		return nil
	}
	return errs.Describe(cause, fmt.Sprintf("the ranks disagree about %s: rank %d calls %v, and rank %d calls %v", what, k.comm.rank, k.digest, rank, theirs))
}

// differenceFrom returns what two calls disagree about, and the kind of error that this is, or nil.
func (d Digest) differenceFrom(theirs Digest) (what string, cause error) {
	switch {
	case d.kind() != theirs.kind():
		return "which collective this is", errs.ErrOp
	case d.root() != theirs.root() && kinds[d.kind()].traits&rooted != 0:
		return "the root", errs.ErrRank
	case d.op() != theirs.op():
		return "the operator", errs.ErrOp
	case d.signature() != theirs.signature() && d.signature() != elem.Bytes && theirs.signature() != elem.Bytes:
		return "the element type", errs.ErrType
	case d.Bytes != theirs.Bytes:
		return "the length", errs.ErrCount
	case d.root() != theirs.root():
		return "the lengths of the parts", errs.ErrCount
	}
	return "", nil
}
