// Package faults tests the built program under kills, broken connections and
// failing servers. docs/guarantees.md gives the method.
//
// A workload writes to the simulator, and keeps a model of what it committed.
// The checker compares the target with that model. Neither imports any of the
// code that they judge.
//
// What is particular to a way of capturing is in triggers_test.go, agent_test.go,
// scan_test.go and dbtran_test.go, and what is particular to a target in postgres_test.go,
// anywhere_test.go and kafka_test.go.
package faults
