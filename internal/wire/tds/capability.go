package tds

import "slices"

// Capability is something that a client can ask for or understand.
type Capability int

// The capabilities that decide how results are sent.
const (
	CapLongChar         Capability = 28
	CapLongBinary       Capability = 29
	CapNullableBit      Capability = 50
	CapBigInt           Capability = 51
	CapWideTables       Capability = 59
	CapUint2            Capability = 61
	CapUint4            Capability = 62
	CapUint8            Capability = 63
	CapNullableUint     Capability = 64
	CapDate             Capability = 71
	CapTime             Capability = 72
	CapServerPacketSize Capability = 79
	CapUnitext          Capability = 80
	CapLargeIdentifiers Capability = 83
	CapBigDateTime      Capability = 93
	CapMicroseconds     Capability = 94

	capCommandEncryption Capability = 106
)

// Capabilities is what a client declares at login.
type Capabilities struct {
	// Each mask is a big-endian number in which bit n stands for capability n.
	// The response mask lists what the server is asked not to send.
	request, response []byte
}

// Has reports whether the client declared the capability.
func (c Capabilities) Has(n Capability) bool {
	i := len(c.request) - 1 - int(n)/8
	return i >= 0 && c.request[i]&(1<<(n%8)) != 0
}

// ClientCapabilities returns what this package's client declares: enough for
// ASE to send every type as it is stored.
func ClientCapabilities() Capabilities {
	request := []Capability{
		1, 4, 8, 9, // language requests, several statements in one, messages, parameters
		40,     // attention in the data stream
		49,     // nullable floats
		66, 67, // Unicode as long binary and as image
		CapNullableBit, CapBigInt, CapWideTables, CapUint2, CapUint4, CapUint8, CapNullableUint,
		CapDate, CapTime, CapServerPacketSize, CapUnitext, CapLargeIdentifiers, CapBigDateTime, CapMicroseconds,
	}
	for n := Capability(10); n <= 32; n++ { // the original types, from tinyint to nullable money
		request = append(request, n)
	}
	return Capabilities{request: mask(request...), response: mask(
		27,     // out-of-band attention
		31, 32, // security labels
		33,             // debugging tokens
		34,             // fixed-length strings with their trailing blanks stripped
		36, 37, 38, 39, // streamed objects; a status byte before each cell
		48, 49, 50, // streamed Unicode
		53, 55, 59, // intervals; signed bytes; XML
	)}
}

func mask(bits ...Capability) []byte {
	m := make([]byte, 14)
	for _, n := range bits {
		m[len(m)-1-int(n)/8] |= 1 << (n % 8)
	}
	return m
}

const (
	maskRequest  = 1
	maskResponse = 2
)

func appendCapabilities(dst []byte, c Capabilities) []byte {
	dst, at := openLength(append(dst, tokenCapability), 2)
	dst = append(append(dst, maskRequest, byte(len(c.request))), c.request...)
	dst = append(append(dst, maskResponse, byte(len(c.response))), c.response...)
	return closeLength(dst, at, 2)
}

func parseCapabilities(body []byte) (c Capabilities, ok bool) {
	f := fields{rest: body}
	for len(f.rest) > 0 {
		switch kind, m := f.uint(1), f.counted(1); kind {
		case maskRequest:
			c.request = slices.Clone(m)
		case maskResponse:
			c.response = slices.Clone(m)
		}
	}
	return c, !f.short
}
