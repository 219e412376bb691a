package launch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/weft/weft/internal/profile"
)

// The ranks of a profiled job keep their records in the job's folder on this host, or else in
// their agent's own, from which it sends them once they have ended.

// sendRecords passes over a rank that has made none.
func (a *agent) sendRecords() {
	for _, rank := range a.Ranks {
		record, err := os.ReadFile(profile.Path(a.job.Profile, rank))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			a.job.out.say(err.Error())
		}
		for piece := range slices.Chunk(record, pieceBytes) {
			a.link.send(message{Kind: kindRecord, Rank: rank, Data: piece})
		}
	}
}

// storeRecord appends to a rank's record, and after a failure does nothing.
func (h *host) storeRecord(r *remoteRank, m message) {
	r.recordBytes += int64(len(m.Data))
	if r.recordBytes > profile.MaxRecordBytes {
		return
	}
	f, err := os.OpenFile(profile.Path(h.job.Profile, m.Rank), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err == nil {
		_, err = f.Write(m.Data)
		err = errors.Join(err, f.Close())
	}
	if err != nil {
		r.recordBytes = profile.MaxRecordBytes
		h.printNotice(fmt.Sprintf("cannot keep the record of rank %d: %v", m.Rank, err))
	}
}
