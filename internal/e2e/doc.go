// Package e2e holds the tests that run the built program against the simulated
// ASE, FreeTDS and a real PostgreSQL.
package e2e
