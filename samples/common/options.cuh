// A sample's command line. Each call declares one option and returns its value; done() then
// prints the help or refuses what is left over.
#pragma once

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <strings.h>
#include <vector>

class Options
{
  public:
    Options(int argc, char **argv, const char *summary)
        : program(argv[0]), words(argv + 1, argv + argc), help(std::string(summary) + "\n\n")
    {
    }

    bool flag(const char *name, const char *meaning)
    {
        describe(name, meaning);
        auto rest = std::remove(words.begin(), words.end(), name);
        bool found = rest != words.end();
        words.erase(rest, words.end());
        return found;
    }

    int count(const char *name, const char *fallback, const char *meaning, int least = 1)
    {
        std::string text = value(name, "N", fallback, meaning);
        char *end;
        long number = strtol(text.c_str(), &end, 10);
        if (text.empty() || *end || number < least || number > 1000000)
            refuse(name + (" takes a whole number from " + std::to_string(least)) + " to 1000000");
        return (int)number;
    }

    double milliseconds(const char *name, const char *fallback, const char *meaning)
    {
        std::string text = value(name, "MS", fallback, meaning);
        char *end;
        double number = strtod(text.c_str(), &end);
        if (text.empty() || *end || !(number >= 0 && number <= 60000))
            refuse(name + std::string(" takes 0 to 60000 milliseconds"));
        return number;
    }

    // Takes a size in bytes and returns it in 32-bit words, the unit of every buffer.
    size_t size_in_words(const char *name, const char *fallback, const char *meaning)
    {
        std::string text = value(name, "SIZE", fallback, meaning);
        char *end;
        double bytes = strtod(text.c_str(), &end);
        const char *units = "KMG";
        if (const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : nullptr) {
            bytes *= (double)(1 << 10 * (unit - units + 1));
            end += 1 + (strcasecmp(end + 1, "iB") == 0);
        }
        if ((*end && strcasecmp(end, "B") != 0) || !(bytes >= 4 && bytes <= 0x1p36))
            refuse(name + std::string(" takes a size from 4 bytes to 64G, such as 512K or 64M"));
        return (size_t)bytes / 4;
    }

    // `choices` reads "a|b|c", and the first is the default.
    std::string choice(const char *name, const std::string &choices, const char *meaning)
    {
        std::string text = value(name, choices, choices.substr(0, choices.find('|')), meaning);
        if (text.find('|') != text.npos ||
            ("|" + choices + "|").find("|" + text + "|") == text.npos)
            refuse(name + (" takes " + choices));
        return text;
    }

    void done()
    {
        if (flag("--help", "print this text")) {
            printf("Usage: %s [OPTION...]\n%s", program.c_str(), help.c_str());
            exit(0);
        }
        if (!words.empty())
            refuse("'" + words[0] + "' is no option");
    }

    [[noreturn]] void refuse(const std::string &why) const
    {
        fprintf(stderr, "%s: %s; --help lists the options\n", program.c_str(), why.c_str());
        exit(2);
    }

  private:
    void describe(std::string usage, const std::string &meaning)
    {
        usage.resize(std::max<size_t>(usage.size(), 24), ' ');
        help += "  " + usage + "  " + meaning + "\n";
    }

    std::string value(const std::string &name, const std::string &shape, std::string text,
                      const std::string &meaning)
    {
        describe(name + " " + shape, meaning + " (" + text + ")");
        for (auto word = words.begin(); word != words.end();) {
            if (word->rfind(name + "=", 0) == 0) {
                text = word->substr(name.size() + 1);
                word = words.erase(word);
            } else if (*word == name) {
                if (word + 1 == words.end())
                    refuse(name + " needs a value");
                text = word[1];
                word = words.erase(word, word + 2);
            } else {
                ++word;
            }
        }
        return text;
    }

    std::string program;
    std::vector<std::string> words;
    std::string help;
};
