// Package faults tests the built program under kills, broken connections and
// failing servers. docs/guarantees.md gives the method.
//
// A workload writes to the simulator, and keeps a model of what it committed.
// The checker compares the target with that model. Neither imports any of the
// code that they judge.
//
// What is particular to a way of capturing or to a target is in
// capture_test.go and target_test.go, and newRig chooses both.
package faults
