package proctest_test

import (
	"testing"

	"github.com/weft/weft/proc/proctest"
)

func TestJobSurvivesAResetThatLosesAMessageOnItsWay(t *testing.T) {
	c := proctest.NewCluster(t, 1, 1)
	jobs := c.Start()
	passes(t, jobs, 0, 1)
	c.Freeze(0, 1)
	send(t, jobs, 0, 1)
	isHeld(t, jobs, 0, 1)
	c.Reset(0, 1)
	c.Heal(0, 1)
	arrives(t, jobs, 0, 1)
	passes(t, jobs, 1, 0)
	isHeld(t, jobs, 0, 1) // no second copy comes
}

func TestJobSurvivesACutThatIsHealedInTime(t *testing.T) {
	c := proctest.NewCluster(t, 1, 1)
	jobs := c.Start()
	passes(t, jobs, 0, 1)
	c.Cut(0, 1)
	isHeld(t, jobs, 0, 1)
	isHeld(t, jobs, 1, 0)
	c.Heal(0, 1)
	passes(t, jobs, 0, 1)
	passes(t, jobs, 1, 0)
}
