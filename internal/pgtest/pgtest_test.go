package pgtest

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// The test runs itself as a child that starts a server, and kills the child.
func TestServerEndsWithItsProcess(t *testing.T) {
	if os.Getenv("PGTEST_CHILD") != "" {
		s := NewServer(t, Options{})
		fmt.Println(s.URL("postgres"), s.dir)
		_, err := io.Copy(io.Discard, os.Stdin)
		require(t, err)
		return
	}
	_, err := findPrograms()
	require(t, err)
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "PGTEST_CHILD=1")
	_, err = child.StdinPipe()
	require(t, err)
	out, err := child.StdoutPipe()
	require(t, err)
	require(t, child.Start())
	line, err := bufio.NewReader(out).ReadString('\n')
	require(t, err)
	url, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
	conn, err := pgconn.Connect(t.Context(), url)
	require(t, err)

	require(t, child.Process.Kill())
	if child.Wait() == nil {
		t.Fatal("the child ended by itself")
	}
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		if _, err := os.Stat(dir); os.IsNotExist(err) {
			break
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s is still there", dir)
		}
	}
	if conn.Ping(t.Context()) == nil {
		t.Error("the server still answers")
	}
}
