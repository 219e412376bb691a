// Package importorder holds only a test: that the module's imports run downward
// through its layers. A new package needs a place in that test's table.
package importorder
