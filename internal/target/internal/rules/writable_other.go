//go:build !unix

package rules

// Writable finds nothing on this system, where only a write can tell.
func Writable(string) error { return nil }
