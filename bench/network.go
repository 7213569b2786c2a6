package main

import (
	"context"
	"net"
	"net/url"
	"slices"
	"time"
)

// roundTrip is the delay that is added to a link.
const roundTrip = 20 * time.Millisecond

func measureNetwork(b *bench) ([]result, error) {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	return b.compareVariants("no delay", []variant{
		{"20 ms to the source", func(p *pipeline) error { return delay(ctx, &p.daemon.Source) }},
		{"20 ms to the target", func(p *pipeline) error { return delay(ctx, &p.daemon.Target) }},
	})
}

// delay points a URL at a relay to its server, which lasts as long as ctx.
func delay(ctx context.Context, address *string) error {
	u, err := url.Parse(*address)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	server := u.Host
	u.Host = listener.Addr().String()
	*address = u.String()
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", server)
			if err != nil {
				near.Close()
				continue
			}
			go relayLate(near, far)
			go relayLate(far, near)
		}
	}()
	return nil
}

// relayLate passes bytes on half a round trip after they came, with up to 8 MiB under way.
func relayLate(from, to net.Conn) {
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 128)
	go func() {
		defer close(packets)
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			packets <- packet{slices.Clone(buffer[:n]), time.Now().Add(roundTrip / 2)}
		}
	}()
	for p := range packets {
		time.Sleep(time.Until(p.due))
		if _, err := to.Write(p.data); err != nil {
			from.Close()
		}
	}
	to.Close()
}
