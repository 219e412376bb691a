package benchcmd

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weft/weft/bench"
	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

// measureLaunchedJob joins the job that the environment describes and measures
// it, unless that is a job of one rank. It reports whether it did, and exits if
// that fails. Asking proc keeps the knowledge of launchers in one place.
func (o *options) measureLaunchedJob() (measured bool) {
	var opts []proc.Option
	if len(o.transports) == 1 {
		opts = append(opts, proc.WithTransport(o.transports[0]))
	}
	proc.Main(func(ctx context.Context, world *proc.Comm) error {
		// A rank that this command started never starts ranks in its turn.
		measured = world.Size() > 1 || o.raw
		if !measured {
			return nil
		}
		if o.raw {
			return o.measureForParent(ctx, world)
		}
		return o.measureAsRank(ctx, world)
	}, opts...)
	return measured
}

// measureForParent is the work of a rank that this command started.
func (o *options) measureForParent(ctx context.Context, world *proc.Comm) error {
	for _, row := range o.rows {
		if row.Name == startupName {
			return coll.Barrier(ctx, world)
		}
		result, err := row.Measure(ctx, world, row.size, o.budget)
		if err != nil {
			return err
		}
		if world.Rank() == 0 {
			fmt.Printf(rawResultFormat, row.size, result.Median, result.P99, result.Mean)
		}
	}
	return nil
}

// measureAsRank leaves out the machine's limits, which the other ranks would disturb.
func (o *options) measureAsRank(ctx context.Context, world *proc.Comm) error {
	rows := slices.DeleteFunc(slices.Clone(o.rows), func(row rowSpec) bool { return row.Name == startupName })
	switch {
	case o.compare || o.hasSuite() || o.named && len(rows) < len(o.rows):
		return errors.New("--compare, --headline, --patterns, --habits, --collectives, --transfers and startup start jobs of their own, so run them without a launcher")
	case len(o.transports) > 1:
		return errors.New("under a launcher there is one job, so --transport takes one name")
	case o.ranks != 0 && o.ranks != world.Size():
		return fmt.Errorf("-n is %d, but the launcher started %d ranks", o.ranks, world.Size())
	}
	if world.Rank() != 0 {
		for _, row := range rows {
			if _, err := o.measureRounds(ctx, world, row); err != nil {
				return err
			}
		}
		return nil
	}
	s, err := newSession(o)
	if err != nil {
		return err
	}
	defer s.progress.clear()
	s.begin(nil)
	for i, row := range rows {
		s.progress.show(fmt.Sprintf("row %d/%d: %s", i+1, len(rows), row.Name))
		weft, err := o.measureRounds(ctx, world, row)
		if err != nil {
			return err
		}
		job := jobSpec{rows: []rowSpec{row}, transport: weft.rounds[0][0].Transport, ranks: world.Size()}
		s.add(newReportRow(job, 0, weft, nil))
	}
	return s.finish()
}

func (o *options) measureRounds(ctx context.Context, world *proc.Comm, row rowSpec) (*contender, error) {
	weft := &contender{}
	for range o.rounds {
		result, err := row.Measure(ctx, world, row.size, o.budget)
		if err != nil {
			return nil, err
		}
		weft.rounds = append(weft.rounds, []bench.Result{result})
	}
	return weft, nil
}
