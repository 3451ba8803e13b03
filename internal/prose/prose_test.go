package prose

import "testing"

func TestWording(t *testing.T) {
	names := []string{"a", "b", "c", "d", "e"}
	for _, c := range []struct{ got, want string }{
		{Count(0, "node"), "0 nodes"},
		{Count(1, "node"), "1 node"},
		{List(nil), ""},
		{List(names[:4]), "a, b, c, d"},
		{List(names), "a, b, c and 2 more"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}
