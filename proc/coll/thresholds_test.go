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

// edges returns the counts at which c changes its algorithm, or needs a second post or piece.
func edges(m member, thresholds map[string]int, c collective) []int {
	const elementBytes = 8
	count := func(name string) int {
		if thresholds[name] == 0 {
			m.Fatalf("%s is not among %v", name, thresholds)
		}
		return thresholds[name] / elementBytes
	}
	n, post, piece := m.size, count("postBytes")+1, count("pieceBytes")+1
	var byMessages, onBoard []int
	switch c.kind {
	case "Bcast":
		byMessages, onBoard = []int{count("bcastBytes")}, []int{post, piece}
	case "Reduce":
		byMessages, onBoard = []int{count("reduceBytes")}, []int{count("reduceBoardBytes") + 1}
	case "Allreduce":
		byMessages, onBoard = []int{count("allreduceBytes")}, []int{count("allreduceBoardBytes")/(n-1) + 1, post}
	case "Scan", "Exscan":
		byMessages, onBoard = []int{count("scanBytes") * n}, []int{count("scanBoardBytes")/n + 1}
	case "ReduceScatter": // a post starts with a length, of one element
		byMessages, onBoard = []int{(count("reduceScatterBytes") + n - 1) / n}, []int{(count("reduceScatterBoardBytes")-1)/n + 1}
	case "Allgather":
		byMessages, onBoard = []int{(count("allgatherBytes") + n - 1) / n}, []int{post}
	case "Gather":
		byMessages, onBoard = []int{count("gatherBytes")}, []int{count("moveBoardBytes") + 1}
	case "Scatter":
		byMessages, onBoard = []int{count("gatherBytes")}, []int{count("moveBoardBytes")/n + 1}
	case "Alltoall":
		byMessages, onBoard = []int{count("alltoallBytes")}, []int{count("moveBoardBytes")/n + 1}
	case "AlltoallvInto": // a post starts with an entry, of one element, for each rank
		onBoard = []int{(count("moveBoardBytes")-n)/(n-1) + 1}
	case "AllgathervInto":
		onBoard = []int{post}
	default:
		byMessages, onBoard = []int{count("longPartBytes")}, []int{count("hostPartBytes")}
	}
	if m.Config.Path == testjob.TCP {
		return byMessages
	}
	const inlineBytes, cellBytes = 32 << 10, 96 // of all the posts of an inline round; of one beside its flag
	onBoard = append(onBoard, cellBytes/elementBytes+1, cellBytes/elementBytes/n+1, inlineBytes/elementBytes/n+1, inlineBytes/elementBytes/n/n+1)
	return append(byMessages, onBoard...)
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
				for _, c := range m.sample(0) {
					for _, count := range edges(m, thresholds, c) {
						// A layout of single elements is slow to make.
						if !strings.HasSuffix(c.name, "Layout") || count < 1<<16 || testjob.Long() {
							fn(m, c, count)
						}
					}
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
