package proc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weft/weft/internal/bootstrap"
	"github.com/weft/weft/internal/bootstrap/settings"
	"github.com/weft/weft/internal/transport/shmlink"
	"github.com/weft/weft/shm"
)

// Whether two ranks share memory is proved, never guessed from names: each
// makes a small segment, and a rank that finds the right token in it is a
// neighbour. Knowing how many neighbours it has, a rank sizes its rings.

var (
	errTCPAsked   = errors.New(settings.EnvTransport + " is tcp")
	errOtherLabel = errors.New("their " + settings.EnvHost + " labels differ")
	errOtherWords = errors.New("their word sizes differ")
	errOneSided   = errors.New("the sharing does not work in both directions, or with every rank of the host")
)

func (j *joiner) shmDir() string { return settings.ShmDirOr(j.ShmDir) }

func (j *joiner) makeProof(own *rankInfo) {
	if j.Transport == settings.TCP {
		return
	}
	_ = shm.Sweep(j.shmDir())                // a folder that cannot be read fails Create too
	j.shmFree, _ = shm.FreeBytes(j.shmDir()) // if that is unknown, the rings make do alone
	var err error
	if j.proof, err = shm.Create(j.shmDir(), 0); err != nil {
		own.NoProof = err.Error()
		j.Logger.Warn("shared memory is not available", "error", err)
		return
	}
	own.Proof, own.ProofToken = j.proof.Name(), j.proof.Token()
}

// checkProof returns why this rank cannot see another's memory, or nil.
func (j *joiner) checkProof(other *rankInfo) error {
	switch own := &j.infos[j.Rank]; {
	case own.Transport == settings.TCP || other.Transport == settings.TCP:
		return errTCPAsked
	case own.Host != other.Host:
		return errOtherLabel
	case own.WordBits != other.WordBits:
		return errOtherWords
	case own.NoProof != "" || other.NoProof != "":
		return errors.New(cmp.Or(own.NoProof, other.NoProof))
	}
	segment, err := shm.Open(j.shmDir(), other.Proof, other.ProofToken)
	if err != nil {
		return fmt.Errorf("its memory is not visible here: %w", err)
	}
	return segment.Close()
}

// A ringContact is a rank's part in the second round.
type ringContact struct {
	Contact *shmlink.Contact `json:"Offer,omitempty"`
	Error   string           `json:",omitempty"`
}

// shareMemory links this rank to its neighbours, and returns for each of the
// other ranks why it is not one.
func (j *joiner) shareMemory(ctx context.Context) (apart map[int]error, err error) {
	apart = map[int]error{}
	var neighbours []int
	for rank := range j.infos {
		if rank == j.Rank {
			continue
		}
		if err := j.checkProof(&j.infos[rank]); err != nil {
			apart[rank] = err
		} else {
			neighbours = append(neighbours, rank)
		}
	}
	contacts, err := bootstrap.Exchange(ctx, j.session, j.makeRings(neighbours), false)
	if err != nil {
		return nil, err
	}
	oneSided := errOneSided
	attached := slices.DeleteFunc(slices.Clone(neighbours), func(rank int) bool {
		err := errOneSided
		if reason := cmp.Or(contacts[j.Rank].Error, contacts[rank].Error); reason != "" {
			err = errors.New(reason)
		} else if contacts[rank].Contact != nil {
			if err = j.shm.Attach(ctx, rank, contacts[rank].Contact); err != nil {
				// This may also part it from the ranks that it did attach.
				oneSided = fmt.Errorf("%w; with rank %d: %w", errOneSided, rank, err)
			}
		}
		if err != nil {
			apart[rank] = err
		}
		return err != nil
	})
	reach, err := bootstrap.Exchange(ctx, j.session, attached, false)
	if err != nil {
		return nil, err
	}
	j.hosts = groupHosts(reach)
	together := func(rank int) bool { return j.hosts[rank] == j.hosts[j.Rank] }
	for _, rank := range attached {
		if !together(rank) {
			apart[rank] = oneSided
		}
	}
	if j.shm != nil && !j.shm.Keep(together) {
		j.shm.Close()
		j.shm = nil
	}
	return apart, nil
}

func (j *joiner) makeRings(neighbours []int) ringContact {
	if len(neighbours) == 0 {
		return ringContact{}
	}
	var err error
	share, _ := j.processors()
	j.shm, err = shmlink.New(shmlink.Config{
		Starved: j.starved, Dir: j.shmDir(), FreeBytes: j.shmFree, Rank: j.Rank, Neighbours: neighbours, Oversubscribed: share.Oversubscribed(0),
		RingBytes: j.RingBytes, FragmentBytes: j.FragmentBytes,
	})
	if err != nil {
		j.Logger.Warn("shared memory is not available", "error", err)
		return ringContact{Error: err.Error()}
	}
	return ringContact{Contact: j.shm.Contact()}
}

// groupHosts divides the ranks into hosts, within which every pair has attached
// both ways. Reach lists, ascending, the ranks that each has attached. The result
// names each rank's host by its lowest rank.
func groupHosts(reach [][]int) []int {
	reaches := func(a, b int) bool {
		_, ok := slices.BinarySearch(reach[a], b)
		return ok
	}
	hosts, members := make([]int, len(reach)), make([][]int, len(reach))
	for rank := range reach {
		hosts[rank] = rank
		for _, first := range reach[rank] {
			if first < 0 || first >= rank || hosts[first] != first {
				continue
			}
			if !slices.ContainsFunc(members[first], func(m int) bool { return !reaches(m, rank) || !reaches(rank, m) }) {
				hosts[rank] = first
				break
			}
		}
		members[hosts[rank]] = append(members[hosts[rank]], rank)
	}
	return hosts
}
