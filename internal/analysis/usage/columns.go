package usage

import "github.com/memcensus/memcensus/internal/model"

// Columns holds the documented name of each of model.UsageCategories. They are Android Studio's.
var Columns = [len(model.UsageCategories)]string{"java", "native", "stack", "graphics", "code", "others"}
