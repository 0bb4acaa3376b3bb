package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
)

// byLog makes a job's pipelines capture through the Replication Agent.
func byLog(work func(*rig)) func(*rig) {
	return func(r *rig) {
		r.placeAgent()
		work(r)
	}
}

// placeAgent has the agent look for the job's pipelines on a new port.
func (r *rig) placeAgent() {
	free := got(net.Listen("tcp", "127.0.0.1:0"))
	port := free.Addr().(*net.TCPAddr).Port
	must(free.Close())
	must(os.WriteFile(filepath.Join(r.dir, "interfaces"), fmt.Appendf(nil, "BENCH\n\tquery tcp ether 127.0.0.1 %d\n", port), 0o600))
	r.capture = fmt.Sprintf(", capture: repagent, repagent: {listen: '127.0.0.1:%d', server: BENCH}", port)
}

// titled tells a job's figures from those that it gives under triggers.
func (r *rig) titled(title string) string {
	if r.capture != "" {
		return "RepAgent: " + title
	}
	return title
}

func parseJob(r *rig) {
	rates := r.goRates("wire/ltl", "BenchmarkParse", r.size(50_000), "rows/s")
	r.goal("RepAgent: LTL parsed on one core", rates, "thousand rows/s", atLeast(500))
}

// goRates gives a Go benchmark's metric for each run, in thousands.
func (r *rig) goRates(pkg, name string, times int, unit string) (rates series) {
	for _, line := range r.goBenchmark(pkg, name, times, regexp.MustCompile(`([\d.]+) `+unit)) {
		rates.add(got(strconv.ParseFloat(line[1], 64)) / 1000)
	}
	return rates
}

// goBenchmark runs one on one core, and returns what matched for each run.
func (r *rig) goBenchmark(pkg, name string, times int, result *regexp.Regexp) [][]string {
	out, err := exec.CommandContext(r.ctx, "go", "test", "-run", "^$", "-bench", "^"+name+"$", "-cpu", "1",
		"-count", strconv.Itoa(r.runs), "-benchtime", fmt.Sprintf("%dx", times), "github.com/syphon-cdc/syphon/internal/"+pkg).CombinedOutput()
	lines := result.FindAllStringSubmatch(string(out), -1)
	if err != nil || len(lines) != r.runs {
		must(fmt.Errorf("go test did not give %d results:\n%s", r.runs, out))
	}
	return lines
}

func logMemoryJob(r *rig) {
	rows := r.size(5_000_000)
	r.numbers(rows)
	r.create(orders, rows)
	r.transactionMemory(orders.name, rows, 200)
}
