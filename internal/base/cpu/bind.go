package cpu

// Deal divides cores, each a list of its processors, among ranks. Each rank gets a run of whole
// cores if there are enough, or else a run of processors. Beyond that, consecutive ranks share one.
func Deal(cores [][]int, ranks int) []Set {
	if ranks > len(cores) {
		var single [][]int
		for _, core := range cores {
			for _, processor := range core {
				single = append(single, []int{processor})
			}
		}
		cores = single
	}
	sets := make([]Set, ranks)
	start := func(rank int) int { return int(int64(rank) * int64(len(cores)) / int64(ranks)) }
	for rank := range sets {
		for _, core := range cores[start(rank):max(start(rank+1), start(rank)+1)] {
			for _, processor := range core {
				sets[rank].put(processor)
			}
		}
	}
	return sets
}
