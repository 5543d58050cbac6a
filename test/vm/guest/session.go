package guest

import (
	"encoding/json"
	"net"
	"sync"

	"github.com/sriov-sluice/sluice/test/vm/guest/internal/wire"
)

// session is the connection to the guestd of one boot.
type session struct {
	bootID string
	events *json.Decoder

	// sending is never held together with mu, so a full pipe cannot stall receive.
	sending  sync.Mutex
	requests *json.Encoder

	mu      sync.Mutex
	lastID  uint64
	running map[uint64]*Process // nil once the boot has ended
}

func newSession(conn net.Conn) (*session, error) {
	s := &session{events: json.NewDecoder(conn), requests: json.NewEncoder(conn), running: map[uint64]*Process{}}
	var hello wire.Hello
	if err := s.events.Decode(&hello); err != nil {
		return nil, err
	}
	s.bootID = hello.BootID
	return s, nil
}

func (s *session) start(argv []string) *Process {
	p := &Process{session: s, argv: argv, done: make(chan struct{})}
	s.mu.Lock()
	if s.running == nil {
		s.mu.Unlock()
		p.finish(ErrDown)
		return p
	}
	s.lastID++
	p.id = s.lastID
	s.running[p.id] = p
	s.mu.Unlock()
	s.send(wire.Request{ID: p.id, Argv: argv})
	return p
}

// send leaves a broken connection for receive to report.
func (s *session) send(request wire.Request) {
	s.sending.Lock()
	defer s.sending.Unlock()
	_ = s.requests.Encode(request)
}

// receive hands events to their processes until the connection ends.
func (s *session) receive() {
	for {
		var event wire.Event
		if s.events.Decode(&event) != nil {
			break
		}
		s.deliver(event)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.running {
		p.finish(ErrDown)
	}
	s.running = nil
}

func (s *session) deliver(event wire.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p, ok := s.running[event.ID]
	if !ok {
		return
	}
	if !event.Exited {
		p.append(event.Output)
		return
	}
	delete(s.running, event.ID)
	if event.Status != 0 {
		p.finish(&ExitError{Status: event.Status})
	} else {
		p.finish(nil)
	}
}
