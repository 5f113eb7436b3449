package model

// UsageCategory is a column of the usage table. Empty or unknown values count as UsageOthers.
type UsageCategory string

// The usage categories.
const (
	// UsageManaged is the heap of the virtual machine in which the platform's apps run.
	UsageManaged  UsageCategory = "managed"
	UsageNative   UsageCategory = "native"
	UsageStack    UsageCategory = "stack"
	UsageGraphics UsageCategory = "graphics"
	UsageCode     UsageCategory = "code"
	UsageOthers   UsageCategory = "others"
)

// UsageCategories lists the categories in the order in which they are shown.
var UsageCategories = [...]UsageCategory{UsageManaged, UsageNative, UsageStack, UsageGraphics, UsageCode, UsageOthers}

// UsagePart is the memory of one category, as the process's platform counts it.
type UsagePart struct {
	Category UsageCategory
	Bytes    int64
	// Platform names who counts it so, such as "Android", and Method what the size was taken from.
	Platform, Method string
}
