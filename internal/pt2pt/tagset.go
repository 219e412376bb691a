package pt2pt

// A tagSet is a set of tags that may seem to hold more than was put in it. Tag t is bit
// t modulo tagSetPrime, which keeps apart both neighbouring tags and round ones.
type tagSet [32]byte

const tagSetPrime = 251

func tagsOf(tag int) (s tagSet) {
	s.add(tag)
	return s
}

// add puts in a tag, or all of them for AnyTag.
func (s *tagSet) add(tag int) {
	if tag == AnyTag {
		for i := range s {
			s[i] = 0xFF
		}
		return
	}
	bit := uint(tag) % tagSetPrime
	s[bit/8] |= 1 << (bit % 8)
}

func (s *tagSet) has(tag int) bool {
	bit := uint(tag) % tagSetPrime
	return s[bit/8]&(1<<(bit%8)) != 0
}

// join adds the tags of another set, and reports whether any was new.
func (s *tagSet) join(other tagSet) bool {
	was := *s
	for i := range s {
		s[i] |= other[i]
	}
	return *s != was
}

// remove takes out the tags of another set, and reports whether any was there.
func (s *tagSet) remove(other tagSet) bool {
	was := *s
	for i := range s {
		s[i] &^= other[i]
	}
	return *s != was
}
