#include "report/html.h"

#include <nlohmann/json.hpp>

#include "report/style.h"

namespace kiln::report {
namespace {

std::string valid_utf8(std::string_view text) {
  using Json = nlohmann::ordered_json;
  return Json::parse(Json(text).dump(-1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace

std::string escaped(std::string_view text) {
  std::string result;
  for (const char byte : valid_utf8(text)) {
    const auto code = static_cast<unsigned char>(byte);
    if (std::string_view("<>&\"'").find(byte) != std::string_view::npos) {
      result += fmt::format("&#{};", code);
    } else if ((code < ' ' && byte != '\n' && byte != '\t') || code == 0x7f) {
      result += "\ufffd";
    } else {
      result += byte;
    }
  }
  return result;
}

std::string page(std::string_view title, const Html& body) {
  return html(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{}</title>
<style>{}</style>
</head>
<body>
{}<footer>Written by Kiln {}</footer>
</body>
</html>
)",
              title, Html{std::string(kStyle)}, body, std::string_view(KILN_VERSION))
      .markup;
}

}  // namespace kiln::report
