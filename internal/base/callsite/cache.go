package callsite

// A Cache keeps a value for each site that it is asked from. One goroutine at a time may use it.
type Cache[V any] struct {
	// Make gives a site's value. It is asked again if the site is reached by another path through weft.
	Make func(Site) V

	root  node[V]
	stack [cachedDepth]uintptr
}

// cachedDepth is more frames than lie between the program and a call of Here, even with no inlining.
const cachedDepth = 16

// A node stands for the innermost frames of some stacks. If those reach the program, it has a value.
type node[V any] struct {
	address uintptr
	reached bool
	value   V
	latest  *node[V] // of its callers
	callers map[uintptr]*node[V]
}

// Here returns the value of the caller's site.
func (c *Cache[V]) Here() V {
	n, stack := &c.root, c.stack[:callers(c.stack[:])]
	for i := 0; !n.reached; i++ {
		if n.latest == nil || n.latest.address != stack[i] {
			n.latest = n.callers[stack[i]]
		}
		if n.latest == nil {
			c.grow(n, stack[:i+1], i+1 == len(stack))
		}
		n = n.latest
	}
	return n.value
}

func (c *Cache[V]) grow(n *node[V], stack []uintptr, whole bool) {
	n.latest = &node[V]{address: stack[len(stack)-1]}
	if site := siteOf(stack); site != (Site{}) || whole {
		n.latest.reached, n.latest.value = true, c.Make(site)
	}
	if n.callers == nil {
		n.callers = map[uintptr]*node[V]{}
	}
	n.callers[n.latest.address] = n.latest
}
