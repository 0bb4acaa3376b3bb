// Package browser holds the tests that drive the control plane's pages in Chromium, with
// clicks and keys, against the built program, the simulated ASE and a real PostgreSQL.
//
// With -screenshots DIR they save each page in light, dark and narrow forms.
package browser
