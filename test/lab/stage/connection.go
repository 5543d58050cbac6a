package stage

import (
	"net/http"

	"k8s.io/client-go/rest"
)

// Interceptor answers a client's request, usually by passing it to next.
type Interceptor func(next http.RoundTripper, r *http.Request) (*http.Response, error)

type intercepted struct {
	next http.RoundTripper
	fn   Interceptor
}

func (i intercepted) RoundTrip(r *http.Request) (*http.Response, error) {
	return i.fn(i.next, r.Clone(r.Context()))
}

// Intercept changes a connection so that fn gets every request. It may edit it.
func Intercept(fn Interceptor) func(*rest.Config) {
	return func(config *rest.Config) {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return intercepted{next, fn} })
	}
}

// Screen changes a connection so that a request leaves only once allow has returned nil.
func Screen(allow func(*http.Request) error) func(*rest.Config) {
	return Intercept(func(next http.RoundTripper, r *http.Request) (*http.Response, error) {
		if err := allow(r); err != nil {
			return nil, err
		}
		return next.RoundTrip(r)
	})
}
