package settings

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func lookupIn(env vars) Lookup {
	return func(name string) (string, bool) { value, ok := env[name]; return value, ok }
}

// The steps that nested takes for something other than variables.
const (
	weftRun = "weft run" // its variables follow
	joins   = "joins"    // the process joins its job, and then starts the next
	hidden  = "hidden"   // the ancestors so far cannot be read
)

// nested returns what is given to a process whose ancestors, outermost first, have each
// added some variables, written as NAME=VALUE with spaces between.
func nested(t *testing.T, steps ...string) *Given {
	t.Helper()
	env := vars{}
	var parents []Lookup
	given := func() *Given {
		g := Defaults(lookupIn(env))
		g.Ancestors = slices.Values(parents)
		return g
	}
	for _, step := range steps {
		if step == hidden {
			parents = nil
			continue
		}
		parents = slices.Insert(parents, 0, lookupIn(maps.Clone(env)))
		if step == joins {
			_, marks, _ := strings.Cut(resolve(t, given()).Joined, " ")
			env[EnvJoined] = strconv.Itoa(os.Getpid()+1) + " " + marks
			continue
		}
		entries, launched := strings.CutPrefix(step, weftRun)
		for entry := range strings.FieldsSeq(entries) {
			name, value, _ := strings.Cut(entry, "=")
			env[name] = value
		}
		if launched {
			env[EnvOuter] = Marks(lookupIn(env))
		}
	}
	return given()
}

const (
	rooted = "WEFT_ROOT=node0:1 WEFT_SECRET=a-secret-for-the-tests "
	run1   = weftRun + " WEFT_RANK=0 WEFT_SIZE=1 WEFT_ROOT_SERVED=1 WEFT_ROOT=127.0.0.1:1 WEFT_SECRET=a-secret-for-the-tests"
	run4   = run1 + " WEFT_RANK=2 WEFT_SIZE=4"
	byHand = rooted + "WEFT_RANK=2 WEFT_SIZE=4 "
	pmi1   = "PMI_FD=6 PMI_RANK=0 PMI_SIZE=1 "
	pmi3   = "PMI_FD=7 PMI_RANK=1 PMI_SIZE=3 "
	port   = "PMI_PORT=node0:2 PMI_ID=1 "
	ompi1  = "OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=1 PMIX_RANK=0 "
	ompi3  = "OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=3 PMIX_RANK=1 "
	torch3 = "TORCHELASTIC_RUN_ID=x RANK=1 WORLD_SIZE=3 "
	srun1  = "SLURM_STEP_NUM_TASKS=1 SLURM_PROCID=0 "
	srun3  = "SLURM_STEP_NUM_TASKS=3 SLURM_PROCID=1 "
)

func TestTheInnermostLauncherGivesThePlace(t *testing.T) {
	const alone, inRun = "0/1 ", "2/4 weft run"
	for name, c := range map[string]struct {
		steps []string
		want  string
	}{
		"mpirun in a PMI task":            {[]string{rooted, pmi1 + srun1, ompi3}, "1/3 Open MPI's mpirun"},
		"torchrun and a shell in one":     {[]string{rooted, pmi1, torch3, "SHLVL=2"}, "1/3 torchrun"},
		"torchrun in mpirun":              {[]string{rooted, ompi1, torch3}, "1/3 torchrun"},
		"PMI in mpirun":                   {[]string{ompi1, pmi3}, "1/3 a PMI launcher, asked"},
		"PMI with a root":                 {[]string{rooted, ompi1, pmi3}, "1/3 a PMI launcher"},
		"PMI by port in PMI":              {[]string{pmi3, port}, "0/1 a PMI launcher, asked"},
		"srun with PMI":                   {[]string{pmi3 + srun3}, "1/3 a PMI launcher, asked"},
		"torchrun that repeats PMI":       {[]string{pmi3, torch3}, "1/3 a PMI launcher, asked"},
		"one rank in a step of three":     {[]string{srun3, ompi1}, "0/1 Open MPI's mpirun"},
		"weft run in a task":              {[]string{pmi3 + srun3, run4, hidden}, inRun},
		"a task of one in weft run":       {[]string{run4, ompi1}, inRun},
		"a wrapper that copies the place": {[]string{run4, "TORCHELASTIC_RUN_ID=x RANK=2 WORLD_SIZE=4"}, inRun},
		"mpirun in weft run, as advised":  {[]string{run1, "WEFT_RANK= WEFT_SIZE= " + rooted, ompi3}, "1/3 Open MPI's mpirun"},
		"variables set by hand":           {[]string{byHand, ompi3}, "2/4 the environment"},
		"a JobSet's repeated index":       {[]string{byHand + "JOB_COMPLETION_INDEX=0"}, "2/4 the environment"},
		"a rank's child":                  {[]string{run4, joins}, alone},
		"a PMI rank's grandchild":         {[]string{pmi3 + srun3, joins, "SHLVL=2"}, alone},
		"a child with fewer variables":    {[]string{pmi3 + srun3, joins, "PMI_FD="}, alone},
		"a child with another root":       {[]string{byHand, joins, "WEFT_ROOT=node0:3"}, "2/4 the environment"},
		"a child with another rank":       {[]string{byHand, joins, "WEFT_RANK=3"}, "3/4 the environment"},
		"weft run in a rank":              {[]string{pmi3, joins, run4}, inRun},
		"PMI in a rank":                   {[]string{pmi1, joins, pmi3}, "1/3 a PMI launcher, asked"},
	} {
		s, err := nested(t, c.steps...).Resolve()
		got := fmt.Sprintf("%d/%d %s", s.Rank, s.Size, s.Launcher)
		if s.PMI != nil {
			got += ", asked"
		}
		if err != nil || got != c.want {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}

func TestLaunchersThatDisagreeAreNamed(t *testing.T) {
	wantRejected(t, nested(t, rooted, pmi1, ompi3, hidden), "PMI_SIZE is 1 but OMPI_COMM_WORLD_SIZE is 3")
	wantRejected(t, nested(t, rooted, pmi1+torch3), "PMI_SIZE is 1 but WORLD_SIZE is 3")
	wantRejected(t, nested(t, rooted, pmi1, port), "WEFT_RANK is not set")
	wantRejected(t, nested(t, run1, srun3, hidden), "SLURM_PROCID is 1", "unset WEFT_RANK")
	wantRejected(t, nested(t, run1, port), "PMI_ID is 1", "unset WEFT_RANK")
	wantRejected(t, nested(t, run4, joins, pmi1), "PMI_RANK is 0", "unset WEFT_RANK")
	wantRejected(t, nested(t, byHand, joins, ompi3), "OMPI_COMM_WORLD_RANK is 1", "unset WEFT_RANK")
}

func TestAProcessDoesNotTakeItsOwnPlace(t *testing.T) {
	first := resolve(t, nested(t, byHand))
	g := nested(t, byHand)
	g.Vars[EnvJoined] = first.Joined
	if s := resolve(t, g); first.Joined == "" || s.Size != 4 {
		t.Fatalf("after joining as %q, it has %+v", first.Joined, s)
	}
}
