package ase

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

func capture(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("../../../../shared/captures", name))
	if errors.Is(err, fs.ErrNotExist) {
		missing(t, "the capture "+name)
	}
	must(t, err)
	return string(data)
}

// replication is a server whose agent is configured as in the captures, but not started, and a listener for it.
type replication struct {
	*fixture
	sa       *client
	listener *net.TCPListener
}

// replicating runs a script before it enables the agent. By default, the agent's timers never end during a test.
func replicating(t testing.TB, opts Options, script string) *replication {
	t.Helper()
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	opts.Interfaces, opts.AgentSecond = filepath.Join(t.TempDir(), "interfaces"), cmp.Or(opts.AgentSecond, time.Hour)
	entry := "# servers\nCDC_RS\n\tmaster tcp ether 127.0.0.1 %d\n\tquery tcp ether 127.0.0.1 %[1]d\n"
	must(t, os.WriteFile(opts.Interfaces, fmt.Appendf(nil, entry, l.Addr().(*net.TCPAddr).Port), 0o600))
	f := start(t, opts, script+`
		go
		exec sp_configure 'enable rep agent threads', 1
		exec sp_config_rep_agent demo, 'enable', 'CDC_RS', 'rs_user', 'xxxxxxxxxxx'
		exec sp_config_rep_agent demo, 'net password encryption', 'false'
		exec sp_config_rep_agent demo, 'connect dataserver', 'MYSYBASE'
		exec sp_config_rep_agent demo, 'connect database', 'phoenix_test'`)
	return &replication{f, f.connect(), l}
}

func (r *replication) run(sql string) {
	r.t.Helper()
	must(r.t, r.sa.Exec(r.t.Context(), sql))
}

// stopsWith waits for the agent to stop, and checks its last error.
func (r *replication) stopsWith(number int) {
	r.t.Helper()
	r.until("the agent stop", func() bool { return !r.database("demo").agent.isRunning() })
	if got := r.sa.ask("sp_help_rep_agent demo, 'process'"); !strings.Contains(got, "|not running|") || !strings.HasSuffix(got, fmt.Sprint("|", number)) {
		r.t.Errorf("the agent's status is %s; want it stopped with %d", got, number)
	}
}

// receiver is the Replication Server's end of a connection.
type receiver struct {
	t       testing.TB
	conn    net.Conn
	reader  *bufio.Reader
	order   binary.AppendByteOrder
	packets []int // the sizes of the last message's
	message []byte
}

func (r *replication) accept() *receiver {
	r.t.Helper()
	deadline := time.Now().Add(time.Minute)
	must(r.t, r.listener.SetDeadline(deadline))
	conn, err := r.listener.Accept()
	must(r.t, err)
	must(r.t, conn.SetDeadline(deadline))
	r.t.Cleanup(func() { _ = conn.Close() })
	p := &receiver{t: r.t, conn: conn, reader: bufio.NewReaderSize(conn, 64<<10), order: binary.LittleEndian}
	if r.opts.AgentBigEndian {
		p.order = binary.BigEndian
	}
	return p
}

func (r *replication) startAgent() *receiver {
	r.t.Helper()
	r.run("sp_start_rep_agent demo")
	return r.accept()
}

// follow starts the agent, and takes what is in the log.
func (r *replication) follow() *receiver {
	r.t.Helper()
	p := r.startAgent()
	p.greet("")
	r.sent(p)
	return p
}

// restart stops the agent, and gives a new one a queue id.
func (r *replication) restart(id string) *receiver {
	r.t.Helper()
	r.run("sp_stop_rep_agent demo, 'nowait'")
	p := r.startAgent()
	p.greet(id)
	return p
}

// sent returns the commands that the agent has yet to send. It finds their end by adding a transaction.
func (r *replication) sent(p *receiver) (commands []string) {
	r.t.Helper()
	must(r.t, r.Run(r.t.Context(), "create table end_of_log (i int) drop table end_of_log"))
	last := fmt.Sprintf("%012x", uint64(r.database("demo").log.Last()))
	for len(commands) == 0 || queueIDOf(commands[len(commands)-1])[16:28] != last {
		message := p.read(0x01)
		if strings.HasPrefix(message, "get truncation") {
			p.answer("")
			continue
		}
		p.write(p.done(0))
		for _, command := range strings.Split(message, "distribute ")[1:] {
			commands = append(commands, "distribute "+command)
		}
	}
	return commands[:len(commands)-4]
}

var (
	queueIDPattern = regexp.MustCompile(`4 0x([0-9a-f]{64})`)
	tagsPattern    = regexp.MustCompile(`^distribute (1 .{24},)?4 0x\w+(,6 0x\w+)? `)
	noisePattern   = regexp.MustCompile(`(?s)applied owner =.*?~!.rs_|\b(yielding|transaction) | (npw|for|osid) .*| 0x\w+|~[$G"].`)
)

func queueIDOf(command string) string { return queueIDPattern.FindStringSubmatch(command)[1] }

// brief leaves out of commands their tags, their tables, and the tokens around names and short strings.
func brief(commands []string) string {
	var parts []string
	for _, command := range commands {
		text := noisePattern.ReplaceAllString(tagsPattern.ReplaceAllString(command, ""), "")
		parts = append(parts, strings.ReplaceAll(strings.Join(strings.Fields(text), " "), " ,", ","))
	}
	return strings.Join(parts, "; ")
}

func (r *replication) wantSent(p *receiver, want string) []string {
	r.t.Helper()
	commands := r.sent(p)
	if got := brief(commands); got != want {
		r.t.Errorf("the agent sent\n%.2000q\nwant\n%.2000q", got, want)
	}
	return commands
}

func (p *receiver) readBytes(packetType byte) []byte {
	p.packets, p.message = p.packets[:0], p.message[:0]
	for header := make([]byte, 8); header[1]&1 == 0; {
		if _, err := io.ReadFull(p.reader, header); err != nil || header[0] != packetType {
			p.t.Fatalf("read the header %x, want type %#x: %v", header, packetType, err)
		}
		size, start := int(binary.BigEndian.Uint16(header[2:])), len(p.message)
		p.packets, p.message = append(p.packets, size), slices.Grow(p.message, size)[:start+size-8]
		if _, err := io.ReadFull(p.reader, p.message[start:]); err != nil {
			p.t.Fatal(err)
		}
	}
	return p.message
}

func (p *receiver) read(packetType byte) string { return string(p.readBytes(packetType)) }

func replyPacket(tokens ...[]byte) []byte {
	body := bytes.Join(tokens, nil)
	return slices.Concat(binary.BigEndian.AppendUint16([]byte{4, 1}, uint16(8+len(body))), make([]byte, 4), body)
}

func (p *receiver) writeRaw(b []byte) {
	if _, err := p.conn.Write(b); err != nil {
		p.t.Fatal(err)
	}
}

func (p *receiver) write(tokens ...[]byte) { p.writeRaw(replyPacket(tokens...)) }

func (p *receiver) sized(token byte, body string) []byte {
	return append(p.order.AppendUint16([]byte{token}, uint16(len(body))), body...)
}

func (p *receiver) done(status uint16) []byte {
	return append(p.order.AppendUint16([]byte{0xfd}, status), make([]byte, 6)...)
}

func (p *receiver) loginAck(status string) []byte {
	return p.sized(0xad, status+"\x05\x00\x00\x00\x12Replication Server\x10\x00\x00\x00")
}

// The types of a result's columns, with their lengths.
const (
	wireInt       = "\x38"
	wireVarchar   = "\x27\x1e"
	wireVarbinary = "\x25\x24"
)

func (p *receiver) result(row string, types ...string) []byte {
	format := string(p.order.AppendUint16(nil, uint16(len(types))))
	for _, t := range types {
		format += "\x01c\x10\x00\x00\x00\x00" + t + "\x00"
	}
	return append(append(p.sized(0xee, format), 0xd1), row...)
}

func (p *receiver) locator(id string) string {
	b := make([]byte, 36)
	_, err := hex.Decode(b, []byte(id))
	must(p.t, err)
	return "\x24" + string(b)
}

func (p *receiver) answer(id string) { p.write(p.result(p.locator(id), wireVarbinary), p.done(0x10)) }

// introduce goes up to the first get truncation, and returns the requests.
func (p *receiver) introduce() []string {
	login := p.read(0x02)
	p.write(p.loginAck("\x05"), []byte(login[568:]), p.sized(0xe3, "\x04\x042048\x03512"), p.done(0))
	connect, version := p.read(0x0f), string(p.order.AppendUint32(nil, 760))
	p.write(p.result(version, wireInt), p.done(0x11), p.result(version+p.locator(""), wireInt, wireVarbinary), p.done(0x10))
	user := p.read(0x01)
	p.write(p.result("\x05maint", wireVarchar), p.done(0x10))
	return []string{login, connect, user, p.read(0x01)}
}

// greet ends the handshake with a queue id in hexadecimal, or with zeros if that is empty.
func (p *receiver) greet(id string) []string {
	requests := p.introduce()
	p.answer(id)
	return requests
}
