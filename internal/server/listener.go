package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"syscall"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/keelson/keelson/internal/auth/authn"
)

func (s *Server) listen(ctx context.Context) (err error) {
	address := netip.AddrPortFrom(s.config.BindAddress, uint16(s.config.Port))
	s.listener, err = (&net.ListenConfig{}).Listen(ctx, "tcp", address.String())
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%s is in use: stop the program that listens there, or choose another port with --secure-port", address)
	}
	if err != nil {
		return fmt.Errorf("cannot listen on %s (%w): check --bind-address and --secure-port", address, err)
	}
	if !s.config.AdvertiseAddress.IsValid() {
		s.config.AdvertiseAddress = ownAddress(s.config.BindAddress)
	}
	return nil
}

// ownAddress returns the address by which others reach a server that is bound to the given one.
func ownAddress(bound netip.Addr) netip.Addr {
	if !bound.IsUnspecified() {
		return bound
	}
	if ip, err := utilnet.ResolveBindAddress(bound.AsSlice()); err == nil {
		address, _ := netip.AddrFromSlice(ip)
		return address.Unmap()
	}
	return loopback(bound) // the machine has no default route
}

func loopback(like netip.Addr) netip.Addr {
	if like.Is6() {
		return netip.IPv6Loopback()
	}
	return netip.AddrFrom4([4]byte{127, 0, 0, 1})
}

func (s *Server) port() uint16 { return s.listener.Addr().(*net.TCPAddr).AddrPort().Port() }

func (s *Server) advertised() netip.AddrPort {
	return netip.AddrPortFrom(s.config.AdvertiseAddress, s.port())
}

// URL returns where a client on this machine finds the server.
func (s *Server) URL() string {
	address := s.config.BindAddress
	if address.IsUnspecified() {
		address = loopback(address)
	}
	return "https://" + netip.AddrPortFrom(address, s.port()).String()
}

func (s *Server) serve(context.Context) error {
	security, err := s.tlsConfig()
	if err != nil {
		return err
	}
	timeout := cmp.Or(s.config.HTTP.ClientTimeout, 32*time.Second)
	s.http = &http.Server{
		Handler:   http.HandlerFunc(s.serveHTTP),
		TLSConfig: security,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return withCorkable(authn.ConnectionContext(ctx), conn)
		},
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
		ReadHeaderTimeout: timeout,
		IdleTimeout:       90 * time.Second,
		MaxHeaderBytes:    1 << 20,
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams: cmp.Or(s.config.HTTP.MaxStreams, 1000), MaxReadFrameSize: 256 << 10,
			// A stream's deadline cannot end a write that waits for the socket.
			WriteByteTimeout: timeout,
		},
	}
	s.background.Go(func() {
		if err := s.http.ServeTLS(corkableListener{s.listener}, "", ""); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("the listener failed", "error", err)
		}
	})
	return nil
}

// drain closes every connection once its requests are answered.
func (s *Server) drain() {
	ctx, giveUp := context.WithTimeout(context.Background(), s.config.RequestTimeout)
	defer giveUp()
	go func() {
		// Shutdown also waits for clients to hang up, which some take seconds to do.
		lastWrites := 200 * time.Millisecond
		if s.backend() == MemoryStore {
			lastWrites = 2 * time.Millisecond // each test would wait for this, and no write outlasts the server anyway
		}
		for s.inFlight.Load() > 0 && ctx.Err() == nil {
			time.Sleep(5 * time.Millisecond)
		}
		select {
		case <-ctx.Done():
		case <-time.After(lastWrites):
			giveUp()
		}
	}()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close() // which reports only on the listener, and that is closed
	}
}
