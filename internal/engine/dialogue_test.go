package engine

import "testing"

// holdsIn counts the turns in which a rank holds on, if each hold brings so many answers.
func (d *dialogue) holdsIn(turns, answers int) (holds int) {
	for range turns {
		if d.skips == 0 {
			holds++
			d.held, d.answers = true, answers
		}
		d.endTurn()
	}
	return holds
}

func TestARankHoldsOnRarelyUnlessARunOfAnswersFollows(t *testing.T) {
	var d dialogue
	d.holdsIn(2*maxHoldPause, runOfAnswers-1)
	if holds := d.holdsIn(4*maxHoldPause, runOfAnswers-1); holds != 4 {
		t.Errorf("it holds on in vain %d times in four of the longest pauses", holds)
	}
	d.holdsIn(maxHoldPause, runOfAnswers)
	if holds := d.holdsIn(100, runOfAnswers); holds != 100 {
		t.Errorf("it holds on in %d of 100 turns, though each pays", holds)
	}
}
