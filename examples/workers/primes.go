package main

// taskLength makes a task long enough to be worth a message, and short enough
// that a death loses little work.
const taskLength = 10_000

// task is the numbers from First up to, but not including, End. It holds no
// pointer, so it can be sent as it is.
type task struct{ First, End int64 }

// divide cuts the numbers below limit into tasks.
func divide(limit int64) (tasks []task) {
	for first := int64(0); first < limit; first += taskLength {
		tasks = append(tasks, task{first, min(first+taskLength, limit)})
	}
	return tasks
}

func (t task) countPrimes() (count int64) {
	for n := t.First; n < t.End; n++ {
		if isPrime(n) {
			count++
		}
	}
	return count
}

func isPrime(n int64) bool {
	for divisor := int64(2); divisor*divisor <= n; divisor++ {
		if n%divisor == 0 {
			return false
		}
	}
	return n >= 2
}

// sieve counts the primes below limit by another method than the workers'.
func sieve(limit int64) (count int64) {
	composite := make([]bool, limit)
	for n := int64(2); n < limit; n++ {
		if composite[n] {
			continue
		}
		count++
		for multiple := 2 * n; multiple < limit; multiple += n {
			composite[multiple] = true
		}
	}
	return count
}
