package profilecmd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	pprof "github.com/google/pprof/profile"
)

// writeCPUProfiles joins the pieces of each rank's, in place of all earlier ones in the folder.
func (j *job) writeCPUProfiles(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if cpuFileName.MatchString(entry.Name()) {
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	var without []int
	for _, r := range j.ranks {
		var pieces []*pprof.Profile
		for _, data := range r.CPU {
			if piece, err := pprof.ParseData(data); err == nil { // the program may have stopped one itself
				pieces = append(pieces, piece)
			}
		}
		if whole, mergeErr := pprof.Merge(pieces); mergeErr != nil {
			without = append(without, r.number)
		} else {
			err = errors.Join(err, writeFile(filepath.Join(dir, fmt.Sprintf("rank-%d.pprof", r.number)), whole.Write))
		}
	}
	j.noteRanks("there is no CPU profile of %s, which ended too soon, or whose process was making one already", without)
	return err
}
