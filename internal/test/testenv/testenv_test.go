package testenv

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
)

// recorder notes how a test would have ended.
type recorder struct {
	testing.TB
	ending string
}

func (r *recorder) Skipf(format string, args ...any)  { r.end("skip: " + fmt.Sprintf(format, args...)) }
func (r *recorder) Fatalf(format string, args ...any) { r.end("fail: " + fmt.Sprintf(format, args...)) }

func (r *recorder) end(how string) {
	r.ending = how
	runtime.Goexit()
}

// ending runs a test body and says how it ended; "" means that it returned.
func ending(t *testing.T, body func(testing.TB)) string {
	r, done := &recorder{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		body(r)
	}()
	<-done
	return r.ending
}

func TestAMissingProgramSkipsUnlessSkippingIsForbidden(t *testing.T) {
	for setting, want := range map[string]string{"": "skip: ", "1": "fail: "} {
		t.Setenv(envNoSkip, setting)
		got := ending(t, func(t testing.TB) { Program(t, "weft-no-such-program") })
		if !strings.HasPrefix(got, want) || !strings.Contains(got, "weft-no-such-program") {
			t.Errorf("%s=%q: got %q, want %q and the program's name", envNoSkip, setting, got, want)
		}
	}
}

func TestAProgramThatExistsIsReturned(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	var path string
	if got := ending(t, func(t testing.TB) { path = Program(t, self) }); got != "" || path != self {
		t.Errorf("got the path %q and the ending %q, want %q and none", path, got, self)
	}
}

func TestOnlyRootPassesRoot(t *testing.T) {
	if got := ending(t, Root); (got == "") != (os.Geteuid() == 0) {
		t.Errorf("user %d got the ending %q", os.Geteuid(), got)
	}
}
