package coll_test

import (
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"testing"

	"github.com/weft/weft/internal/base/race"
	"github.com/weft/weft/internal/test/testjob"
	"github.com/weft/weft/proc"
)

// defaultThresholds reads the thresholds from their source, so that these tests
// follow when one is measured again.
func defaultThresholds(t *testing.T) map[string]int {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "../../internal/collective/threshold.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	thresholds := map[string]int{}
	for node := range ast.Preorder(file) {
		if spec, ok := node.(*ast.ValueSpec); ok {
			v, err := types.Eval(files, nil, token.NoPos, types.ExprString(spec.Values[0]))
			if err != nil {
				t.Fatal(err)
			}
			bytes, _ := constant.Int64Val(v.Value)
			thresholds[spec.Names[0].Name] = int(bytes)
		}
	}
	return thresholds
}

// edge returns the lowest count at which c uses its algorithm for bandwidth.
func edge(thresholds map[string]int, c collective, ranks int) int {
	const elementBytes = 8
	count := func(name string) int { return thresholds[name] / elementBytes }
	switch strings.Fields(c.name)[0] {
	case "Bcast", "Ibcast":
		return count("bcastBytes")
	case "Reduce":
		return count("reduceBytes")
	case "Allreduce", "Iallreduce":
		return count("allreduceBytes")
	case "Scan", "Exscan":
		return count("scanBytes") * ranks
	case "ReduceScatter":
		return (count("reduceScatterBytes") + ranks - 1) / ranks
	case "Allgather":
		return (count("allgatherBytes") + ranks - 1) / ranks
	case "Gather", "Scatter":
		return count("gatherBytes")
	case "Alltoall":
		return count("alltoallBytes")
	}
	return count("longPartBytes")
}

// atEachEdge calls fn for every collective, in jobs with the default thresholds.
func atEachEdge(t *testing.T, fn func(m member, c collective, edge int)) {
	thresholds := defaultThresholds(t)
	for path, n := range map[testjob.Path]int{testjob.Shm: 5, testjob.TCP: 3, testjob.Mixed: 4} {
		if race.Enabled && path != testjob.Mixed && !testjob.Long() {
			continue // the detector makes long buffers slow, and this path uses both transports
		}
		t.Run(string(path), func(t *testing.T) {
			testjob.Config{Path: path}.Run(t, n, inWorld(func(m member) {
				for _, c := range collectives {
					count := edge(thresholds, c, n)
					if count == 0 {
						m.Fatalf("the threshold of %s is not among %v", c.name, thresholds)
					}
					fn(m, c, count)
				}
			}))
		})
	}
}

func TestResultsHoldOnBothSidesOfTheDefaultThresholds(t *testing.T) {
	atEachEdge(t, func(m member, c collective, edge int) {
		for i, count := range []int{edge - 1, edge} {
			for _, op := range operatorsOf(c) {
				m.Must(m.try(c, trial{root: m.size - 1 - i, count: count, operator: op, overlap: overlaps[i%2], seed: i}))
			}
		}
	})
}

func TestLengthsThatDisagreeAcrossADefaultThresholdGiveErrCount(t *testing.T) {
	atEachEdge(t, func(m member, c collective, edge int) {
		if c.has(even) {
			below, at := trial{count: edge - 1}, trial{count: edge}
			m.oddOneOut(c, slices.Index(paths, m.Config.Path), at, below, proc.ErrCount, false)
		}
	})
}
