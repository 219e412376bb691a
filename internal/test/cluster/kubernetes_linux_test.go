package cluster

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testhost"
	"github.com/weft/weft/internal/test/testjob"
)

// An indexedJob is four pods, with the names and variables that Kubernetes gives.
type indexedJob struct {
	pods []*testhost.Host
	env  []string
}

// newIndexedJob returns pods whose Service does not list them yet.
func newIndexedJob(t *testing.T) *indexedJob {
	network, secretFile := testhost.NewNetwork(t), t.TempDir()+"/secret"
	writeFile(t, secretFile, "as a mounted Secret holds it\n")
	k := &indexedJob{env: []string{"WEFT_SIZE=4", "WEFT_ROOT=solver-0.solver:7000", "WEFT_SECRET_FILE=" + secretFile}}
	for index := range 4 {
		k.pods = append(k.pods, network.Add("solver-"+strconv.Itoa(index)))
	}
	return k
}

func (k *indexedJob) publishName() {
	for _, pod := range k.pods {
		pod.SetNames(fmt.Sprintln(k.pods[0].IP, "solver-0.solver"))
	}
}

func (k *indexedJob) start(pod, index int, env ...string) *testhost.Process {
	return k.pods[pod].Start(slices.Concat(k.env, env, []string{"JOB_COMPLETION_INDEX=" + strconv.Itoa(index)}), self, "survey")
}

func TestPodsJoinInReverseOrderBeforeTheirNamesResolve(t *testing.T) {
	t.Parallel()
	k, ranks := newIndexedJob(t), job{}
	for index, pod := range slices.Backward(k.pods) {
		filter(t, pod, "output", "udp dport 53 counter")
		ranks = append(ranks, k.start(index, index))
		eventually(t, "a query for the name", func() bool { return caught(pod) })
	}
	if testjob.Long() {
		time.Sleep(10 * time.Second)
	}
	k.publishName()
	wantSurvey(t, ranks.success(t), allTCP)
}

// startWithDuplicate starts index 0, and index 1 on two pods. It returns the ranks
// that remain when one has been refused.
func (k *indexedJob) startWithDuplicate(t *testing.T) job {
	t.Helper()
	k.publishName()
	first, kept, refused := k.start(0, 0), k.start(1, 1), k.start(2, 1)
	eventually(t, "a refusal", func() bool { return kept.Ended() || refused.Ended() })
	if kept.Ended() {
		kept, refused = refused, kept
	}
	refused.Failure("duplicate rank 1")
	return job{first, kept}
}

func TestADuplicatePodIsRefusedAndHarmsNobody(t *testing.T) {
	t.Parallel()
	k := newIndexedJob(t)
	ranks := k.startWithDuplicate(t)
	k.start(3, 3, "WEFT_SECRET_FILE=", secret).Failure("wrong WEFT_SECRET")
	k.start(3, 3, "WEFT_SIZE=5").Failure("WEFT_SIZE 5")
	// Rank 1 may be on either pod, and so may share one with rank 2.
	ranks = append(ranks, k.start(2, 2, "WEFT_TRANSPORT=tcp"), k.start(3, 3))
	wantSurvey(t, ranks.success(t), allTCP)
}

func TestATimeOutNamesThePodThatNeverCame(t *testing.T) {
	t.Parallel()
	k := newIndexedJob(t)
	// The refusal shows that the others are there before the clock starts.
	for _, rank := range append(k.startWithDuplicate(t), k.start(3, 3, "WEFT_JOIN_TIMEOUT=3s")) {
		rank.Failure("WEFT_JOIN_TIMEOUT", "missing rank 2")
	}
}

func TestATimeOutNamesTheRootThatNeverResolved(t *testing.T) {
	t.Parallel()
	newIndexedJob(t).start(1, 1, "WEFT_JOIN_TIMEOUT=200ms").Failure("missing rank 0", "solver-0.solver")
}
