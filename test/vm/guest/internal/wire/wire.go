// Package wire holds the JSON messages that the host and guestd exchange over a virtio serial port.
package wire

// PortName identifies the serial port.
const PortName = "guestd"

// Hello is guestd's first message.
type Hello struct {
	BootID string
}

// Request starts the process ID, or kills it if Kill is set.
type Request struct {
	ID   uint64
	Argv []string `json:",omitempty"`
	Kill bool     `json:",omitempty"`
}

// Event carries a process's output, or else its end.
type Event struct {
	ID     uint64
	Output []byte `json:",omitempty"`
	Exited bool   `json:",omitempty"`
	// Status follows the shell: 127 if it did not start, 128+n if signal n ended it.
	Status int `json:",omitempty"`
}
