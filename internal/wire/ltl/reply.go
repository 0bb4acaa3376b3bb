package ltl

import "strconv"

const (
	tokenLoginAck   = 0xAD
	tokenRow        = 0xD1
	tokenCapability = 0xE2
	tokenEnvChange  = 0xE3
	tokenMessage    = 0xE5
	tokenRowFormat  = 0xEE
	tokenDone       = 0xFD

	doneFinal     = 0x00
	doneMore      = 0x01
	doneError     = 0x02
	doneCount     = 0x10
	doneAttention = 0x20

	loginAccepted = 5
	loginRefused  = 6

	wireVarBinary = 0x25
	wireVarChar   = 0x27
	wireInt       = 0x38
)

// reply builds the tokens of one reply, in the client's byte order.
type reply struct {
	order  byteOrder
	tokens []byte
}

func (r *reply) bytes(b ...byte) { r.tokens = append(r.tokens, b...) }
func (r *reply) uint16(n int)    { r.tokens = r.order.AppendUint16(r.tokens, uint16(n)) }
func (r *reply) uint32(n int)    { r.tokens = r.order.AppendUint32(r.tokens, uint32(n)) }
func (r *reply) short(s string)  { r.tokens = append(append(r.tokens, byte(len(s))), s...) }

// counted writes a token whose body follows its length.
func (r *reply) counted(token byte, body func()) {
	r.bytes(token, 0, 0)
	start := len(r.tokens)
	body()
	r.order.PutUint16(r.tokens[start-2:], uint16(len(r.tokens)-start))
}

// done ends a reply or, with doneMore, a result. Every result here has one row.
func (r *reply) done(status int) {
	r.bytes(tokenDone)
	r.uint16(status)
	r.uint16(0)
	if status&doneCount != 0 {
		r.uint32(1)
	} else {
		r.uint32(0)
	}
}

func (r *reply) loginAck(status byte) {
	r.counted(tokenLoginAck, func() {
		r.bytes(status, 5, 0, 0, 0)
		r.short("Replication Server")
		r.bytes(16, 0, 0, 0)
	})
}

// acceptLogin must confirm the packet size. An agent that does not get that cuts
// its batches into several messages, and so gets more replies than it reads.
func (r *reply) acceptLogin(l login) {
	const envPacketSize = 4
	r.loginAck(loginAccepted)
	r.bytes(l.capabilities...)
	r.counted(tokenEnvChange, func() {
		r.bytes(envPacketSize)
		r.short(strconv.Itoa(l.packetSize))
		r.short(strconv.Itoa(minPacketSize))
	})
	r.done(doneFinal)
}

func (r *reply) refuseLogin(text string) {
	r.message(4002, 14, text)
	r.loginAck(loginRefused)
	r.done(doneError)
}

func (r *reply) refuseSource(text string) {
	r.message(32001, 16, text)
	r.done(doneError)
}

// message writes an error, which ASE copies to its error log. The text is cut to
// fit the packet, and to the ASCII that every character set has.
func (r *reply) message(number int, severity byte, text string) {
	const longest = 255
	text = text[:min(len(text), longest)]
	r.counted(tokenMessage, func() {
		r.uint32(number)
		r.bytes(1, severity)
		r.short("ZZZZZ") // no SQLSTATE
		r.bytes(0, 0, 0) // no parameters, no transaction
		r.uint16(len(text))
		for _, c := range []byte(text) {
			if c < ' ' || c > '~' {
				c = '?'
			}
			r.bytes(c)
		}
		r.short("syphon")
		r.bytes(0, 0, 0) // no procedure, no line
	})
}

type column struct {
	name       string
	wire, size byte
}

// result starts a result and its row, whose cells the caller writes.
func (r *reply) result(columns ...column) {
	const status = 0x10
	r.counted(tokenRowFormat, func() {
		r.uint16(len(columns))
		for _, c := range columns {
			r.short(c.name)
			r.bytes(status, 0, 0, 0, 0, c.wire)
			if c.wire != wireInt {
				r.bytes(c.size)
			}
			r.bytes(0) // no locale
		}
	})
	r.bytes(tokenRow)
}

// locatorSize is that of an OQID and the four bytes that a Replication Server adds.
const locatorSize = 36

func (r *reply) locator(q OQID) {
	r.bytes(locatorSize)
	r.bytes(q[:]...)
	r.bytes(0, 0, 0, 0)
}

func (r *reply) acceptSource(version int) {
	const replicationServerVersion = 1600
	r.result(column{name: "VERSION", wire: wireInt})
	r.uint32(version)
	r.done(doneMore | doneCount)
	r.result(column{name: "Sysversion", wire: wireInt}, column{"UpgradeLocater", wireVarBinary, locatorSize})
	r.uint32(replicationServerVersion)
	r.locator(OQID{})
	r.done(doneCount)
}

func (r *reply) maintenanceUser() {
	r.result(column{"maint_user", wireVarChar, 30})
	r.short(MaintenanceUser)
	r.done(doneCount)
}

func (r *reply) truncation(q OQID) {
	r.result(column{"truncation", wireVarBinary, locatorSize})
	r.locator(q)
	r.done(doneCount)
}
