package platforms

import (
	"path/filepath"
	"strings"
	"testing"
)

// suites picks, from each core package, the tests of what depends on the system or
// the processor: layout, atomics, files and death. Emulators are too slow for all.
var suites = []struct{ pkg, tests string }{
	{"internal/transport/ring", "."},
	{"shm", "."},
	{"tcp", "."},
	{"internal/transport/bell", "."},
	{"proc", "AnyTypeFreeOfPointers|ShortMessage|OversizeMessage|SpecialValues|LayoutConstructors|KilledRankIsNoticed|CloseLeavesNothing|FailedInit|WithoutSharedMemory|ResetsLoseNothing|CheckingFindsABuffer|^TestMain"},
	{"proc/coll", "PredefinedOperators|ResultsHoldAcrossProcesses|UnsuitableElementType"},
	{"proc/rpc", "SlicesAndValues|ADeadRank"},
	{"proc/elastic", "ACheckpointOfVersion1|ACheckpointResumes|AJobGoesOnWithoutARank"},
	{"cmd/weft/internal/profilecmd", "EachCallIsCounted"},
	{"osc", "OperatorsWork|ViewNeeds|AccessOutside|KilledHolders|SharedPartsLie|AllocateWorksWhere"},
	{"osc/rdma", "AtomicsReturn|AnAtomicNeeds|AByteOutOfRange|AKilledRank|AllocWorksWhere"},
}

func TestTheCoreSuitesPass(t *testing.T) {
	onlyWhenLong(t)
	for _, g := range []target{windows, i386, arm64, arm, s390x} {
		for _, suite := range suites {
			t.Run(g.String()+"/"+filepath.Base(suite.pkg), func(t *testing.T) { g.test(t, suite.pkg, suite.tests) })
		}
	}
}

func TestTheJobObjectWorksOnWindows(t *testing.T) {
	onlyWhenLong(t)
	windows.test(t, "internal/launch", "WhatARankStartedEndsWithTheLauncher")
}

// test runs the tests of a package whose names match, each part of which must match some.
func (g target) test(t *testing.T, pkg, tests string) {
	g.need(t)
	binary := filepath.Join(t.TempDir(), "suite.exe")
	succeed(t, g.goCommand(t, "test", "-vet=off", "-c", "-o", binary, "./"+pkg))
	cmd := g.command(t, binary, "-test.v", "-test.timeout=8m", "-test.run="+tests)
	cmd.Dir = filepath.Join(checkout, pkg)
	out := succeed(t, cmd)
	for _, name := range strings.Split(tests, "|") {
		if name != "." && !strings.Contains(out, strings.TrimPrefix(name, "^")) {
			t.Errorf("no test is called %s any more", name)
		}
	}
}
