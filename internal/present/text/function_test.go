package text

import "testing"

func TestALongFunctionKeepsItsEnd(t *testing.T) {
	for name, want := range map[string]string{
		"github.com/prometheus/prometheus/model/labels.(*Builder).Labels (labels.go:512)": "…/labels.(*Builder).Labels (labels.go:512)",
		"example.com/shop/cache.(*Map[go.shape.string,go.shape.[]uint8]).Put":             "example.com/shop/cache.(*Map).Put",
		"<shop::orders::Book<shop::Id> as core::iter::Extend<(K,V)>>::extend":             "shop::orders::Book::extend",
		"com.example.shop.checkout.internal.CartService.addItem (Cart.java:9)":            "…internal.CartService.addItem (Cart.java:9)",
		"a_function_with_a_name_that_goes_on_and_on_until_its_end":                        "…th_a_name_that_goes_on_and_on_until_its_end",
	} {
		if got := ShortenFunction(name, 44); got != want {
			t.Errorf("%s becomes %s", name, got)
		}
	}
}
